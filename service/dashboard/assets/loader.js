// Loads one panel's data, with cancellation, a loading state and retry.

import { ApiError, getJson, getModelId, getModelPath } from "./api.js";
import { createChangeDetector, createHtml, setStatus } from "./dom.js";

const loaders = [];

export function retryFailedLoaders() {
  for (const loader of loaders.filter((candidate) => candidate.canRetry)) loader.reload();
}

export class PanelLoader {
  #options;
  #retryButton = createHtml("button", { type: "button", class: "link-button retry", hidden: "" }, "Retry");
  #hasModelChanged = createChangeDetector();
  #hasQueryChanged = createChangeDetector();
  #hasRevisionChanged = createChangeDetector();
  #request = null;
  #controller = null; // set while a load is in flight
  #isStale = false;

  /**
   * `load(get, query, model)` renders into `content` and returns the text for `status`.
   * `get(route, parameters)` requests a route of the model, and throws once the load is
   * superseded, so a late response is never rendered. `clear()` empties `content`.
   */
  constructor({ status, content, load, clear }) {
    this.#options = { status, content, load, clear };
    status.tabIndex = -1;
    status.after(this.#retryButton);
    this.#retryButton.addEventListener("click", () => {
      status.focus(); // the button is about to be hidden
      this.reload();
    });
    loaders.push(this);
  }

  get canRetry() {
    return !this.#retryButton.hidden;
  }

  /**
   * Loads `query` from `model`; a null `query` empties the panel. If only `revision` changed, the
   * data is refreshed in the background.
   */
  updateRequest(model, query, revision = model?.version) {
    const hasModelChanged = this.#hasModelChanged(model && getModelId(model));
    const hasQueryChanged = this.#hasQueryChanged(query);
    const hasRevisionChanged = this.#hasRevisionChanged(revision);
    this.#request = model && query && { model, query };
    if (hasModelChanged) this.#options.clear();
    if (hasModelChanged || hasQueryChanged) this.reload();
    else if (hasRevisionChanged) this.#refresh();
  }

  /** Aborts the load in flight and starts another. */
  reload() {
    this.#controller?.abort();
    this.#controller = null;
    if (!this.#request) {
      this.#options.clear();
      this.#showState("");
      return;
    }
    this.#showState("Loading…", { isLoading: true });
    this.#runLoad();
  }

  #refresh() {
    // Aborting would starve a query that is slower than the interval between versions.
    if (this.#controller) this.#isStale = true;
    else if (this.#request) this.#runLoad();
  }

  async #runLoad() {
    const { model, query } = this.#request;
    this.#controller = new AbortController();
    this.#isStale = false;
    const { signal } = this.#controller;
    const get = (route, parameters) => getJson(`${getModelPath(model)}/${route}`, parameters, signal);
    try {
      const statusText = await this.#options.load(get, query, model);
      signal.throwIfAborted();
      this.#showState(statusText ?? "");
    } catch (error) {
      if (signal.aborted) return;
      this.#options.clear();
      this.#showState(error.message, { error });
      if (!(error instanceof ApiError)) reportError(error);
    }
    this.#controller = null;
    if (this.#isStale) this.#refresh();
  }

  #showState(text, { isLoading = false, error = null } = {}) {
    setStatus(this.#options.status, text, error !== null);
    this.#options.content.setAttribute("aria-busy", isLoading);
    this.#retryButton.hidden = !error?.isTransient;
  }
}
