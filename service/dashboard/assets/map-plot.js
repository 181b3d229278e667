// A word's neighborhood in two dimensions. The adjacent list gives keyboard access to the words.

import { createSvg } from "./dom.js";
import { truncateText } from "./format.js";
import { createPlotSvg } from "./plot.js";
import { navigate } from "./view.js";

const HEIGHT = 394;
const MARGIN = 26;
const LINE_HEIGHT = 15;
const canvasContext = document.createElement("canvas").getContext("2d");

function createScale(values, length) {
  const [min, max] = [Math.min(...values), Math.max(...values)];
  const normalize = (value) => (max - min > 1e-9 ? (value - min) / (max - min) : 0.5);
  return (value) => MARGIN + normalize(value) * (length - 2 * MARGIN);
}

const doBoxesOverlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** Returns the first box around `dot` that overlaps none of `occupiedBoxes`, or undefined. */
function findLabelBox(dot, labelWidth, occupiedBoxes, plotWidth) {
  const [right, left, center] = [dot.x + 8, dot.x - 8 - labelWidth, dot.x - labelWidth / 2];
  const top = dot.y - LINE_HEIGHT / 2;
  return [
    [right, top], [left, top], [center, top - 13], [center, top + 13],
    [right, top - 10], [right, top + 10], [left, top - 10], [left, top + 10],
  ]
    .map(([x, y]) => ({ x, y, width: labelWidth, height: LINE_HEIGHT }))
    .filter((box) => box.x > 2 && box.x + labelWidth < plotWidth - 2)
    .find((box) => !occupiedBoxes.some((other) => doBoxesOverlap(box, other)));
}

/** `points` holds the query word, then its neighbors by descending similarity. */
export function drawMap(points, width) {
  const scaleX = createScale(points.map((point) => point.x), width);
  const scaleY = createScale(points.map((point) => point.y), HEIGHT);
  const dots = points.map((point) => ({ word: point.word, x: scaleX(point.x), y: scaleY(point.y) }));
  const dotBoxes = dots.map(({ x, y }) => ({ x: x - 3, y: y - 3, width: 6, height: 6 }));
  const labelBoxes = [];
  const markers = dots.map((dot, rank) => {
    const label = truncateText(dot.word, 20);
    canvasContext.font = `${rank ? "13px" : "bold 15px"} system-ui, sans-serif`;
    const occupiedBoxes = rank ? [...labelBoxes, ...dotBoxes] : [];
    const box = findLabelBox(dot, canvasContext.measureText(label).width, occupiedBoxes, width);
    if (box) labelBoxes.push(box);
    const opacity = 1 - (0.6 * rank) / dots.length;
    return createSvg("g", { class: rank ? "" : "query-word", onclick: () => navigate({ word: dot.word }) },
      createSvg("title", {}, dot.word),
      createSvg("circle", { cx: dot.x, cy: dot.y, r: rank ? 4 : 6, opacity }),
      box && createSvg("text", { x: box.x, y: box.y + 12 }, label));
  });
  return createPlotSvg(width, HEIGHT, `Map of the words near ${points[0].word}`, markers.reverse());
}
