// The version timeline and the pin.

import { ignoreStatus } from "./api.js";
import { createChangeDetector, createHtml, getElement, replaceListItems, setStatus } from "./dom.js";
import { formatCount } from "./format.js";
import { PanelLoader } from "./loader.js";
import { renderVersionDetails } from "./version-details.js";
import { navigate } from "./view.js";
import { createWordButton } from "./word-list.js";

const MAX_CHIP_COUNT = 6;
const [timeline, pinButton, unpinButton] = ["timeline", "pin", "unpin"].map(getElement);
const hasSelectionChanged = createChangeDetector();
let state = null; // the model and view of the last render
let versions = [];

function createChips(label, words, version) {
  if (!words.length) return null;
  const buttons = words.slice(0, MAX_CHIP_COUNT).map((word) => createWordButton(word, `${version} ${label} `));
  return createHtml("p", { class: `chips ${label}` }, createHtml("span", {}, label), buttons);
}

function createTimelineItem({ version, kind, created, new_words, added_words, drifted_words }) {
  const timestamp = new Date(created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const newWordsText = new_words ? ` · ${formatCount(new_words, "new word")}` : "";
  const onclick = () => navigate({ inspect: version });
  return createHtml("li", {},
    createHtml("button", { class: "version", value: version, onclick },
      `Version ${version} · ${kind}`,
      createHtml("span", { class: "pin-badge" }, " · pinned"),
      createHtml("small", {}, timestamp + newWordsText)),
    createChips("new", added_words, version),
    createChips("drifting", drifted_words.map((drift) => drift.word), version));
}

function getSelectedVersion() {
  // Rehearsal does not change the tree, so the default is the newest version of another kind.
  const defaultEntry = versions.find(({ kind }) => kind !== "rehearsal") ?? versions[0];
  return state.view.inspect ?? state.view.version ?? defaultEntry?.version ?? null;
}

/** Scrolls only the timeline; scrollIntoView would also scroll the page. */
function scrollTimelineTo(item) {
  const offset = item.getBoundingClientRect().top - timeline.getBoundingClientRect().top;
  if (offset < 0 || offset > timeline.clientHeight - 40) timeline.scrollTop += offset;
}

function renderSelection() {
  const selectedVersion = getSelectedVersion();
  for (const button of timeline.querySelectorAll(".version")) {
    button.setAttribute("aria-current", Number(button.value) === selectedVersion);
    button.querySelector(".pin-badge").hidden = Number(button.value) !== state.view.version;
  }
  const selectedButton = timeline.querySelector('[aria-current="true"]');
  const requestedVersion = selectedButton && (state.view.inspect ?? state.view.version);
  if (hasSelectionChanged(requestedVersion) && selectedButton) scrollTimelineTo(selectedButton);
  pinButton.hidden = !selectedButton || selectedVersion === state.view.version;
  renderVersionDetails(state.model, selectedVersion, versions.length > 0 && !selectedButton);
}

function setVersions(entries = []) {
  versions = entries;
  replaceListItems(timeline, versions.map(createTimelineItem));
  renderSelection();
}

const loader = new PanelLoader({
  status: getElement("timeline-status"),
  content: timeline,
  clear: setVersions,
  async load(get) {
    const { results } = await get("versions");
    // A version that the URL names may be older than the first page.
    for (const version of [state.view.version, state.view.inspect]) {
      if (version === null || results.some((entry) => entry.version === version)) continue;
      const entry = await get(`versions/${version}`).catch(ignoreStatus(404));
      if (entry) results.push(entry);
    }
    setVersions(results.toSorted((left, right) => right.version - left.version));
  },
});

export function renderVersions(model, view) {
  state = { model: model?.version ? model : null, view };
  getElement("versions-panel").hidden = !state.model;
  getElement("pin-banner").hidden = view.version === null;
  setStatus(getElement("pin-status"), model && view.version !== null
    ? `Answers come from version ${view.version}. The newest is ${model.version}.` : "");
  loader.updateRequest(state.model, {}, [model?.version, view.version, view.inspect]);
  renderSelection();
}

pinButton.addEventListener("click", () => {
  navigate({ version: getSelectedVersion(), inspect: null });
  scrollTo(0, 0);
  unpinButton.focus();
});
unpinButton.addEventListener("click", () => {
  navigate({ version: null, inspect: null });
  getElement("neighbors").focus({ preventScroll: true });
});
