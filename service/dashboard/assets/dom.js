// DOM helpers. Strings only ever become text nodes or attribute values, never markup.

export const getElement = (id) => document.getElementById(id);

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const createHtml = (tag, attributes, ...children) =>
  populateElement(document.createElement(tag), attributes, children);

export const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces the items of `list`. Focus moves to the button with the same value, or to the list. */
export function replaceListItems(list, items) {
  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  list.replaceChildren(...items);
  if (!focused) return;
  const match = [...list.querySelectorAll("button")].find((button) => button.value === focused.value);
  (match ?? list).focus({ preventScroll: true });
}

export function setStatus(element, text, isError = false) {
  // A screen reader announces every write to a live region, even of identical text.
  if (element.textContent !== text) element.textContent = text;
  element.classList.toggle("error", isError);
}

export function handleSubmit(form, handler) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handler();
  });
}

/**
 * Returns a function that tells whether its arguments differ, as JSON, from the previous call's.
 * Renderers use it so that polling does not reset focus, selections or typed text.
 */
export function createChangeDetector() {
  let previousJson = null;
  return (...values) => {
    const json = JSON.stringify(values);
    const hasChanged = json !== previousJson;
    previousJson = json;
    return hasChanged;
  };
}
