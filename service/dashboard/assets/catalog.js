// Polls the list of models, and determines whether the API key may write.

import { ApiError, getJson, ignoreStatus } from "./api.js";

const POLL_INTERVAL_MS = 3000;

/** `models` is null until the first response, and while a key is required. */
export const catalog = { models: null, canWrite: false, error: null };

/** Dispatches "change" after each poll. */
export const catalogEvents = new EventTarget();

let controller = null;
let timerId = null;

async function fetchModels(signal) {
  const models = [];
  while (true) {
    const { results, total } = await getJson("models", { offset: models.length || null }, signal);
    models.push(...results);
    if (!results.length || models.length >= total) return models;
  }
}

/** No route reports the key's role, but listing tasks needs the same role as writing. */
async function fetchCanWrite(signal) {
  return await getJson("tasks", { limit: 1 }, signal).catch(ignoreStatus(403)) !== null;
}

/** Polls now, superseding any poll in flight, and schedules the next. Polling stops on a 401. */
export async function refreshCatalog() {
  clearTimeout(timerId);
  controller?.abort();
  controller = new AbortController();
  const { signal } = controller;
  try {
    const models = await fetchModels(signal);
    // After a failure the service may have restarted with other keys.
    const isRoleKnown = catalog.models && !catalog.error;
    const canWrite = isRoleKnown ? catalog.canWrite : await fetchCanWrite(signal);
    Object.assign(catalog, { models, canWrite, error: null });
  } catch (error) {
    if (signal.aborted) return;
    catalog.error = error;
    if (!(error instanceof ApiError)) reportError(error);
  }
  if (isKeyRequired()) Object.assign(catalog, { models: null, canWrite: false });
  else timerId = setTimeout(pollIfVisible, Math.max(POLL_INTERVAL_MS, catalog.error?.retryAfterMs ?? 0));
  catalogEvents.dispatchEvent(new Event("change"));
}

export const isKeyRequired = () => catalog.error?.status === 401;

function pollIfVisible() {
  if (!document.hidden && !isKeyRequired()) refreshCatalog();
}

document.addEventListener("visibilitychange", pollIfVisible);
