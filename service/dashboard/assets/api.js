// HTTP requests to the service. Paths are relative, so they also resolve under a proxy's prefix.

const REQUEST_TIMEOUT_MS = 10_000;
const MIN_UPLOAD_BYTES_PER_MS = 50;
const MAX_GET_ATTEMPTS = 3;
// Services under different prefixes share an origin, and must not receive each other's keys.
const KEY_STORAGE_NAME = `wordgraft-key:${location.pathname}`;

export const getApiKey = () => sessionStorage.getItem(KEY_STORAGE_NAME);
export const setApiKey = (key) => sessionStorage.setItem(KEY_STORAGE_NAME, key);
export const clearApiKey = () => sessionStorage.removeItem(KEY_STORAGE_NAME);

export const getModelPath = (model) => `models/${encodeURIComponent(model.name)}`;

/** Identifies a model. The name is not enough, since a deleted model's name can be reused. */
export const getModelId = (model) => `${model.name}@${model.created}`;

export const sleep = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));

/** A failed request. `status` is null if no complete response arrived. */
export class ApiError extends Error {
  constructor(message, { status = null, code = null, retryAfterMs = 0 } = {}) {
    super(message);
    Object.assign(this, { status, code, retryAfterMs });
  }

  /** Whether the same request may succeed later. */
  get isTransient() {
    return this.status === null || this.status >= 500 || [408, 429].includes(this.status);
  }
}

/** Returns a rejection handler that maps an ApiError with `status` to null, and rethrows others. */
export const ignoreStatus = (status) => (error) => {
  if (error.status !== status) throw error;
  return null;
};

function createAuthHeaders() {
  // A header value is a byte string, so the key is encoded as UTF-8.
  const keyBytes = String.fromCharCode(...new TextEncoder().encode(getApiKey() ?? ""));
  return keyBytes ? { Authorization: `Bearer ${keyBytes}` } : {};
}

/**
 * Sends one request and returns its JSON body. `body` is a Blob, whose type is the Content-Type.
 * Throws ApiError on failure or timeout, and the abort reason once `signal` is aborted.
 */
export async function sendRequest(method, url, { body, signal } = {}) {
  const timeoutMs = REQUEST_TIMEOUT_MS + Math.floor((body?.size ?? 0) / MIN_UPLOAD_BYTES_PER_MS);
  const timeoutSignal = AbortSignal.timeout(timeoutMs);
  const response = await fetch(url, {
    method,
    body,
    headers: createAuthHeaders(),
    cache: "no-store",
    signal: AbortSignal.any(signal ? [signal, timeoutSignal] : [timeoutSignal]),
  }).catch(() => null);
  const json = await response?.json().catch(() => null);
  signal?.throwIfAborted();
  if (response?.ok && json) return json;
  if (!response || response.ok) {
    throw new ApiError(timeoutSignal.aborted
      ? `The request timed out after ${Math.round(timeoutMs / 1000)} s.`
      : "The connection to the service failed.");
  }
  // An error from a proxy has no JSON body.
  throw new ApiError(json?.error?.message ?? `The request failed with HTTP ${response.status}.`, {
    status: response.status,
    code: json?.error?.code,
    retryAfterMs: 1000 * (Number(response.headers.get("Retry-After")) || 0),
  });
}

/** Sends a GET without the null `parameters`, and repeats it after a short Retry-After. */
export async function getJson(path, parameters = {}, signal = undefined) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== null));
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await sendRequest("GET", query.size ? `${path}?${query}` : path, { signal });
    } catch (error) {
      const isShortDelay = error.retryAfterMs > 0 && error.retryAfterMs <= REQUEST_TIMEOUT_MS;
      if (!isShortDelay || attempt === MAX_GET_ATTEMPTS) throw error;
      await sleep(error.retryAfterMs);
    }
  }
}
