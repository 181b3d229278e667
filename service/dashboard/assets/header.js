// The model selector and the selected model's statistics.

import { catalog } from "./catalog.js";
import { createChangeDetector, createHtml, getElement } from "./dom.js";
import { formatNumber } from "./format.js";
import { navigateToModel } from "./view.js";

const select = getElement("model");
const haveOptionsChanged = createChangeDetector();
const haveStatsChanged = createChangeDetector();

function renderSelector(selectedName) {
  const names = (catalog.models ?? []).map((model) => model.name);
  if (!haveOptionsChanged(names, selectedName)) return;
  getElement("model-selector").hidden = !names.length;
  const placeholder = selectedName ? [] : [createHtml("option", { value: "", disabled: "" }, "Select…")];
  select.replaceChildren(...placeholder, ...names.map((name) => createHtml("option", {}, name)));
  select.value = selectedName;
}

function renderStats(model) {
  const stats = model && {
    Version: String(model.version),
    Words: formatNumber(model.words),
    Documents: formatNumber(model.documents),
    Tokens: formatNumber(model.tokens),
    "To rehearse": formatNumber(model.rehearsal_owed),
    Kind: `${model.settings.architecture}, ${model.settings.vector_size} dimensions`,
  };
  if (!haveStatsChanged(stats)) return;
  getElement("model-stats").replaceChildren(...Object.entries(stats ?? {}).map(([name, value]) =>
    createHtml("div", {}, createHtml("dt", {}, name), createHtml("dd", {}, value))));
}

export function renderHeader(model) {
  document.title = model ? `${model.name} · Wordgraft` : "Wordgraft";
  renderSelector(model?.name ?? "");
  renderStats(model);
}

select.addEventListener("change", () => navigateToModel(select.value));
