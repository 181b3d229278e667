// The view state. The URL's fragment is its only store, so links, reloads and history all work.

const EMPTY_VIEW = {
  model: null,
  word: null,
  version: null, // the pinned version, which queries use
  inspect: null, // the version selected in the timeline
  a: null, // a, b and c are the analogy's terms
  b: null,
  c: null,
};

const parseVersion = (text) => (/^\d{1,15}$/.test(text) ? Number(text) : null);

export function getView() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const view = Object.fromEntries(Object.keys(EMPTY_VIEW).map((name) => [name, fields.get(name) || null]));
  return { ...view, version: parseVersion(view.version), inspect: parseVersion(view.inspect) };
}

function formatFragment(changes) {
  const fields = Object.entries({ ...getView(), ...changes }).filter(([, value]) => value !== null);
  return `#${new URLSearchParams(fields)}`;
}

/** Adds a history entry and renders it synchronously. Returns whether `changes` changed the view. */
export function navigate(changes) {
  const fragment = formatFragment(changes);
  if (fragment === formatFragment({})) return false;
  history.pushState(null, "", fragment);
  dispatchEvent(new Event("hashchange"));
  return true;
}

/** Resets the other fields, since words and versions belong to one model. */
export const navigateToModel = (name) => navigate({ ...EMPTY_VIEW, model: name });

/** Rewrites the current history entry, without rendering. */
export const replaceView = (changes) => history.replaceState(null, "", formatFragment(changes));
