// Renders the page from the view in the URL and the polled catalog.

import { renderAnalogy } from "./analogy.js";
import { catalog, catalogEvents, isKeyRequired, refreshCatalog } from "./catalog.js";
import { renderCreateForm } from "./create-form.js";
import { createChangeDetector, getElement, setStatus } from "./dom.js";
import { renderHeader } from "./header.js";
import { renderKeyForm } from "./key-form.js";
import { retryFailedLoaders } from "./loader.js";
import { renderNeighbors } from "./neighbors.js";
import { renderTeachForm } from "./teach.js";
import { renderVersions } from "./versions.js";
import { getView, replaceView } from "./view.js";

const hasConnectionChanged = createChangeDetector();
let polledModelName = null; // the model in the URL when the last poll ended

function getPageStatus(view, model) {
  if (isKeyRequired()) return "";
  if (catalog.error) return catalog.error.message;
  if (model) return model.words || view.version !== null ? "" : `“${model.name}” has no words yet.`;
  // A model that is not in the catalog may have been created since the last poll.
  if (!catalog.models || view.model !== polledModelName) return "Loading…";
  return view.model === null ? "There is no model yet." : `There is no model “${view.model}”.`;
}

function findModel(name) {
  return catalog.models?.find((model) => model.name === name) ?? null;
}

function renderPage() {
  // The default is written to the URL at once, so that a later poll cannot select another model.
  if (getView().model === null && catalog.models?.length) replaceView({ model: catalog.models[0].name });
  const view = getView();
  const model = findModel(view.model);
  const isQueryable = model !== null && (model.words > 0 || view.version !== null);

  setStatus(getElement("page-status"), getPageStatus(view, model), catalog.error !== null);
  getElement("page-retry").hidden = !catalog.error || isKeyRequired();
  document.querySelector("main").hidden = !model;
  renderHeader(model);
  renderCreateForm(view);
  renderNeighbors(isQueryable ? model : null, view);
  renderAnalogy(isQueryable ? model : null, view);
  renderTeachForm(model);
  renderVersions(model, view);
  renderKeyForm();
}

catalogEvents.addEventListener("change", () => {
  polledModelName = getView().model;
  renderPage();
  if (hasConnectionChanged(!catalog.error) && !catalog.error) retryFailedLoaders();
});
addEventListener("hashchange", () => {
  renderPage();
  if (!findModel(getView().model) && !isKeyRequired()) refreshCatalog();
});
getElement("page-retry").addEventListener("click", () => {
  setStatus(getElement("page-status"), "Loading…");
  refreshCatalog();
});

renderPage();
refreshCatalog();
