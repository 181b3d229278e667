// The top levels of the Huffman tree. A bar under each truncated subtree counts its changed nodes.

import { createSvg } from "./dom.js";
import { formatCount, formatNumber, truncateText } from "./format.js";
import { createPlotSvg } from "./plot.js";

export const MAX_TREE_DEPTH = 6;
const [MIN_COLUMN_WIDTH, TREE_HEIGHT, BAR_HEIGHT, LABEL_HEIGHT] = [13.5, 175, 46, 84];
const TREE_TOP = 8;
const BAR_TOP = TREE_TOP + TREE_HEIGHT + 9;
const LABEL_TOP = BAR_TOP + BAR_HEIGHT + 6;

/** Returns the leaves of the tree truncated at `depth`. */
const collectLeaves = (node, depth) =>
  depth && node.children.length ? node.children.flatMap((child) => collectLeaves(child, depth - 1)) : [node];

const countChanges = (node) => node.added + node.changed;

function createTooltip(node) {
  const wordsText = `${formatCount(node.words, "word")}: ${node.examples.join(", ")}`;
  const changesText = `${formatNumber(node.added)} nodes added, ${formatNumber(node.changed)} changed`;
  return createSvg("title", {}, node.node === null ? node.examples.join() : `${wordsText}\n${changesText}`);
}

export function drawTree({ root, version }, width) {
  if (!root) return "";
  let depth = MAX_TREE_DEPTH;
  while (collectLeaves(root, depth).length * MIN_COLUMN_WIDTH > width && depth > 1) depth -= 1;
  const leaves = collectLeaves(root, depth);
  const maxChangeCount = Math.max(1, ...leaves.map(countChanges));
  const columnWidth = width / leaves.length;
  const [edges, markers] = [[], []];

  function drawLeaf(node, x, y) {
    let top = BAR_TOP;
    edges.push(createSvg("line", { class: "gridline", x1: x, x2: x, y1: y, y2: BAR_TOP + BAR_HEIGHT }));
    for (const status of ["changed", "added"].filter((field) => node[field])) {
      const height = Math.max(2, (node[status] / maxChangeCount) * BAR_HEIGHT);
      markers.push(createSvg("rect", { class: status, x: x - 4, y: top, width: 8, height, rx: 1 }, createTooltip(node)));
      top += height;
    }
    const transform = `translate(${x - 4} ${LABEL_TOP}) rotate(90)`;
    const label = truncateText(node.examples[0] ?? "", 11);
    markers.push(createSvg("text", { class: "axis-label", transform }, label, createTooltip(node)));
  }

  /** An edge's color is the subtree's dominant change, and its width grows with the change count. */
  function drawEdge(child, from, to) {
    const middleY = (from.y + to.y) / 2;
    edges.push(createSvg("path", {
      class: !countChanges(child) ? "kept" : child.added >= child.changed ? "added" : "changed",
      d: `M${from.x} ${from.y}C${from.x} ${middleY} ${to.x} ${middleY} ${to.x} ${to.y}`,
      "stroke-width": 1 + 4 * Math.sqrt(countChanges(child) / Math.max(1, countChanges(root))),
    }));
  }

  /** Draws the subtree of `node` and returns the position of its root. */
  function drawSubtree(node, level) {
    const y = TREE_TOP + (level * TREE_HEIGHT) / depth;
    let x = (leaves.indexOf(node) + 0.5) * columnWidth;
    if (leaves.includes(node)) {
      drawLeaf(node, x, y);
    } else {
      const positions = node.children.map((child) => drawSubtree(child, level + 1));
      x = (positions[0].x + positions.at(-1).x) / 2;
      node.children.forEach((child, index) => drawEdge(child, { x, y }, positions[index]));
    }
    const radius = node.node === null ? 2 : 4;
    markers.push(createSvg("circle", { class: node.status ?? "kept", cx: x, cy: y, r: radius }, createTooltip(node)));
    return { x, y };
  }

  drawSubtree(root, 0);
  const label = `The tree of version ${version}: ${root.added} nodes added and ${root.changed} changed`;
  return createPlotSvg(width, LABEL_TOP + LABEL_HEIGHT, label, edges, markers);
}
