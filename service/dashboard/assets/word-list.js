// Words as buttons that navigate to their neighbors.

import { createHtml, getElement } from "./dom.js";
import { navigate } from "./view.js";

/** `valuePrefix` makes the button's value unique in a list that repeats a word. */
export function createWordButton(word, valuePrefix = "") {
  const onclick = () => {
    navigate({ word });
    getElement("search").scrollIntoView({ block: "nearest" });
  };
  return createHtml("button", { class: "word", value: valuePrefix + word, title: word, onclick }, word);
}

export function createScoreItems(results) {
  return results.map(({ word, score }) => {
    const scoreElement = createHtml("data", { value: score }, score.toFixed(3));
    const item = createHtml("li", {}, createWordButton(word), scoreElement);
    item.style.setProperty("--bar-width", `${Math.max(0, score) * 100}%`);
    return item;
  });
}
