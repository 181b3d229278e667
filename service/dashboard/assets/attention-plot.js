// A bar chart of a code's attention weights by time gap.

import { createSvg } from "./dom.js";
import { formatNumber } from "./format.js";
import { createPlotSvg } from "./plot.js";

const [HEIGHT, MARGIN_TOP, MARGIN_BOTTOM, MARGIN_LEFT] = [190, 10, 40, 46];
const BASELINE_Y = HEIGHT - MARGIN_BOTTOM;

const formatPercent = (fraction) => `${(fraction * 100).toFixed(1)}%`;

const formatGap = (gap) => `${gap > 0 ? "+" : ""}${formatNumber(gap)}`;

const createLabel = (x, y, anchor, text) =>
  createSvg("text", { class: "axis-label", x, y, "text-anchor": anchor }, text);

export function drawAttention({ word, gaps, weights, time_unit: timeUnit }, width) {
  const maxWeight = Math.max(...weights);
  const columnWidth = (width - MARGIN_LEFT - 8) / gaps.length;
  const scaleY = (weight) => BASELINE_Y - (weight / maxWeight) * (BASELINE_Y - MARGIN_TOP);
  const createLine = (className, weight) =>
    createSvg("line", { class: className, x1: MARGIN_LEFT, x2: width, y1: scaleY(weight), y2: scaleY(weight) });
  const createBar = (x, y, title) =>
    createSvg("rect", { x, y, width: 0.8 * columnWidth, height: BASELINE_Y - y }, createSvg("title", {}, title));
  const tickInterval = [1, 2, 4, 6, 12, 25, 50, 100].find((interval) => interval * columnWidth >= 40);

  const columns = gaps.flatMap((gap, index) => {
    const [x, weight] = [MARGIN_LEFT + index * columnWidth, weights[index]];
    return [
      createBar(x + 0.1 * columnWidth, scaleY(weight), `${formatGap(gap)}: ${formatPercent(weight)}`),
      gap % tickInterval === 0 && createLabel(x + 0.5 * columnWidth, BASELINE_Y + 15, "middle", formatGap(gap)),
    ];
  });
  const peakGap = formatGap(gaps[weights.indexOf(maxWeight)]);
  const summary = `The attention of ${word} is highest at gap ${peakGap}, with ${formatPercent(maxWeight)}`;
  const caption = `gap in units of ${formatNumber(timeUnit)}; dashes: uniform attention`;
  return createPlotSvg(width, HEIGHT, summary,
    [0, maxWeight].map((weight) => createLine("gridline", weight)),
    [0, maxWeight].map((weight) => createLabel(MARGIN_LEFT - 6, scaleY(weight) + 4, "end", formatPercent(weight))),
    columns,
    createLine("uniform-line", 1 / gaps.length),
    createLabel(width / 2, HEIGHT - 4, "middle", caption));
}
