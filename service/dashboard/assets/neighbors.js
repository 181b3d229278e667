// The neighbors panel: the search form, the result list, the map and the attention plot.

import { getModelId } from "./api.js";
import { drawAttention } from "./attention-plot.js";
import { setCompletionSource } from "./completions.js";
import { createChangeDetector, getElement, handleSubmit, replaceListItems } from "./dom.js";
import { PanelLoader } from "./loader.js";
import { drawMap } from "./map-plot.js";
import { createPlotRenderer } from "./plot.js";
import { explainUnknownWord } from "./unknown-word.js";
import { navigate } from "./view.js";
import { createScoreItems } from "./word-list.js";

const LIST_WORD_COUNT = 13;
const MAP_WORD_COUNT = 30;
const [input, list] = ["word", "neighbors"].map(getElement);
const setMapPlot = createPlotRenderer(getElement("map"));
const setAttentionPlot = createPlotRenderer(getElement("attention"));
const hasWordChanged = createChangeDetector();

/** Returns a frequent word that is unlikely to be a stop word. */
async function fetchDefaultWord(get, version) {
  const { results } = await get("vocabulary", { limit: 200, version });
  return (results.findLast(({ word }) => word.length > 4) ?? results.at(-1))?.word;
}

function renderResults(points = null, attention = null) {
  replaceListItems(list, createScoreItems(points?.slice(1, LIST_WORD_COUNT + 1) ?? []));
  setMapPlot(points && ((width) => drawMap(points, width)));
  getElement("attention-section").hidden = !attention;
  setAttentionPlot(attention && ((width) => drawAttention(attention, width)));
}

const loader = new PanelLoader({
  status: getElement("search-status"),
  content: getElement("search-results"),
  clear: renderResults,
  async load(get, query, model) {
    const word = query.word ?? await fetchDefaultWord(get, query.version);
    if (!word) {
      renderResults();
      return "This version has no words.";
    }
    const { results, version } = await get("map", { word, k: MAP_WORD_COUNT, version: query.version })
      .catch(explainUnknownWord(get, [word], query.version));
    const isTimeAware = model.settings.architecture === "time-aware";
    renderResults(results, isTimeAware ? await get("attention", { word, version }) : null);
    return `Nearest to “${results[0].word}” by cosine, in version ${version}.`;
  },
});

export function renderNeighbors(model, { word, version }) {
  getElement("neighbors-panel").hidden = !model;
  if (hasWordChanged(model && getModelId(model), word)) input.value = word ?? "";
  setCompletionSource(model, version);
  loader.updateRequest(model, { word, version });
}

handleSubmit(getElement("search"), () => {
  if (!navigate({ word: input.value.trim() || null })) loader.reload();
});
