// Autocompletion for the search input.

import { getJson, getModelId, getModelPath } from "./api.js";
import { createChangeDetector, createHtml, getElement } from "./dom.js";

const COMPLETION_COUNT = 8;
const [input, datalist] = ["word", "completions"].map(getElement);
const hasSourceChanged = createChangeDetector();
let source = null;
let controller = null;

export function setCompletionSource(model, version) {
  source = { model, version };
  if (!hasSourceChanged(model && getModelId(model), version)) return;
  controller?.abort();
  datalist.replaceChildren();
}

input.addEventListener("input", async () => {
  controller?.abort();
  if (!input.value) return;
  controller = new AbortController();
  const parameters = { prefix: input.value, limit: COMPLETION_COUNT, version: source.version };
  // Errors are ignored: the next keystroke retries, and a search reports its own.
  const page = await getJson(`${getModelPath(source.model)}/vocabulary`, parameters, controller.signal)
    .catch(() => null);
  if (page) datalist.replaceChildren(...page.results.map(({ word }) => createHtml("option", { value: word })));
});
