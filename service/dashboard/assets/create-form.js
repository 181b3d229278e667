// The form that creates a model. No other control does.

import { getModelPath, sendRequest } from "./api.js";
import { catalog, refreshCatalog } from "./catalog.js";
import { createChangeDetector, getElement, handleSubmit, setStatus } from "./dom.js";
import { navigateToModel } from "./view.js";

const [form, input, status, toggleButton] =
  ["create-form", "new-model-name", "create-status", "new-model"].map(getElement);
const hasContextChanged = createChangeDetector();
let controller = null;

function setFormOpen(isOpen) {
  // Once the user has left the form, its response must not switch the model.
  controller?.abort();
  form.hidden = !isOpen;
  toggleButton.setAttribute("aria-expanded", isOpen);
  setStatus(status, "");
}

export function renderCreateForm(view) {
  const isFirstModel = catalog.canWrite && !catalog.models.length;
  toggleButton.hidden = !catalog.canWrite;
  if (!hasContextChanged(view.model, catalog.canWrite, isFirstModel)) return;
  setFormOpen(isFirstModel);
  input.value = isFirstModel ? "default" : "";
}

async function createModel(name) {
  // PUT succeeds for an existing model with default settings, which would pass for a new one.
  if (catalog.models.some((model) => model.name === name)) {
    return setStatus(status, `The model “${name}” already exists.`, true);
  }
  controller?.abort();
  controller = new AbortController();
  const { signal } = controller;
  setStatus(status, "Creating…");
  try {
    await sendRequest("PUT", getModelPath({ name }), { signal });
  } catch (error) {
    if (!signal.aborted) setStatus(status, error.message, true);
    return;
  }
  setFormOpen(false);
  navigateToModel(name);
  await refreshCatalog();
  getElement("text").focus();
}

handleSubmit(form, () => createModel(input.value));
toggleButton.addEventListener("click", () => {
  setFormOpen(form.hidden);
  input.focus();
});
