// Prompts for the API key when the service requires one.

import { clearApiKey, getApiKey, setApiKey } from "./api.js";
import { catalog, isKeyRequired, refreshCatalog } from "./catalog.js";
import { getElement, handleSubmit, setStatus } from "./dom.js";

const [form, input, status, forgetButton] = ["key-form", "key", "key-status", "forget-key"].map(getElement);

/** Call it after the panels are rendered, since it moves the focus to the first visible one. */
export function renderKeyForm() {
  if (isKeyRequired()) {
    setStatus(status, getApiKey() ? catalog.error.message : "", true);
    clearApiKey();
    form.hidden = false;
    input.select();
    input.focus();
  } else if (!form.hidden) {
    form.hidden = true;
    input.value = "";
    ["word", "text", "new-model-name", "model"].map(getElement).find((field) => field.checkVisibility())?.focus();
  }
  forgetButton.hidden = !getApiKey();
}

handleSubmit(form, () => {
  setApiKey(input.value.trim());
  setStatus(status, "Loading…");
  refreshCatalog();
});
forgetButton.addEventListener("click", () => {
  clearApiKey();
  location.reload();
});
