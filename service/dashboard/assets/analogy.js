// The analogy panel.

import { getModelId } from "./api.js";
import { createChangeDetector, getElement, handleSubmit, replaceListItems } from "./dom.js";
import { PanelLoader } from "./loader.js";
import { explainUnknownWord } from "./unknown-word.js";
import { navigate } from "./view.js";
import { createScoreItems } from "./word-list.js";

const RESULT_COUNT = 5;
const [form, list] = ["analogy", "analogy-results"].map(getElement);
const inputs = [...form.querySelectorAll("input")];
const haveTermsChanged = createChangeDetector();

const loader = new PanelLoader({
  status: getElement("analogy-status"),
  content: list,
  clear: () => replaceListItems(list, []),
  async load(get, query) {
    const { results } = await get("analogy", { ...query, k: RESULT_COUNT })
      .catch(explainUnknownWord(get, [query.a, query.b, query.c], query.version));
    replaceListItems(list, createScoreItems(results));
  },
});

export function renderAnalogy(model, view) {
  const { a, b, c, version } = view;
  getElement("analogy-panel").hidden = !model;
  if (haveTermsChanged(model && getModelId(model), a, b, c)) {
    for (const input of inputs) input.value = view[input.name] ?? "";
  }
  loader.updateRequest(model, a && b && c && { a, b, c, version });
}

handleSubmit(form, () => {
  const terms = Object.fromEntries(inputs.map((input) => [input.name, input.value.trim() || null]));
  if (!navigate(terms)) loader.reload();
});
