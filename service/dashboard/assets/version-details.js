// The selected version's report, and its changes to the Huffman tree.

import { createHtml, getElement } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import { PanelLoader } from "./loader.js";
import { createPlotRenderer } from "./plot.js";
import { drawTree, MAX_TREE_DEPTH } from "./tree-plot.js";

const NODE_STATUSES = ["kept", "added", "changed", "removed"];
const setTreePlot = createPlotRenderer(getElement("tree"));

function formatReport({ documents, documents_removed, tokens, seconds, trained, tree, note }) {
  return [
    `${formatCount(documents, "document")} and ${formatCount(tokens, "token")} in ${seconds.toFixed(2)}\u00a0s.`,
    documents_removed && `${formatCount(documents_removed, "document")} removed.`,
    `Trained ${formatCount(trained.words, "word")}.`,
    tree.rebuilt && "The tree was rebuilt.",
    note,
  ].filter(Boolean).join(" ");
}

function renderTree(outline = null, nodeCounts = null) {
  getElement("legend").replaceChildren(...(outline ? NODE_STATUSES : []).map((status) => {
    const label = status === "kept" ? "nodes kept" : status;
    return createHtml("li", { class: status }, `${formatNumber(nodeCounts[status])} ${label}`);
  }));
  setTreePlot(outline && ((width) => drawTree(outline, width)));
}

const loader = new PanelLoader({
  status: getElement("change-status"),
  content: getElement("change-details"),
  clear: renderTree,
  async load(get, { version }) {
    const report = await get(`versions/${version}`);
    renderTree(report.tree.nodes ? await get("tree", { version, depth: MAX_TREE_DEPTH }) : null, report.tree);
    return formatReport(report);
  },
});

/** A version is immutable, so it is reloaded only when `isMissing` changes, as after a purge. */
export function renderVersionDetails(model, version, isMissing) {
  const query = model && version !== null ? { version } : null;
  getElement("change-title").textContent = query ? `What version ${version} changed` : "";
  loader.updateRequest(model, query, isMissing);
}
