// What the SVG plots share.

import { createSvg } from "./dom.js";

export const createPlotSvg = (width, height, label, ...children) =>
  createSvg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, ...children);

/** Returns `setPlot(draw)`, which renders `draw(width)` now and on each resize. null clears it. */
export function createPlotRenderer(container) {
  let draw = null;
  let width = 0;
  const redraw = () => {
    width = container.clientWidth;
    container.replaceChildren(...(draw && width ? [draw(width)] : []));
  };
  new ResizeObserver(() => width === container.clientWidth || requestAnimationFrame(redraw))
    .observe(container);
  return (nextDraw) => {
    draw = nextDraw;
    redraw();
  };
}
