// The Teach panel: posts pasted text to the displayed model, and reports on each post.

import { ApiError, getJson, getModelId, getModelPath, ignoreStatus, sendRequest } from "./api.js";
import { catalog, refreshCatalog } from "./catalog.js";
import { createIdPrefix, encodeDocuments, isBasketModel } from "./documents.js";
import { getElement, handleSubmit, setStatus } from "./dom.js";
import { describeOutcome, waitForTask } from "./tasks.js";

const [textarea, progressBar, status, submitButton] = ["text", "progress", "task-status", "learn"].map(getElement);
let displayedModel = null;
// Each is { modelId, text, idPrefix, phase, message, progress, isError }. The phase is "sending",
// then "unacknowledged" or "training", then "finished".
let submissions = [];

const getDisplayedSubmissions = () =>
  submissions.filter(({ modelId }) => displayedModel && modelId === getModelId(displayedModel));

const isActive = ({ phase }) => phase === "sending" || phase === "training";

const isSending = () => getDisplayedSubmissions().some(({ phase }) => phase === "sending");

function renderSubmissions() {
  const displayed = getDisplayedSubmissions();
  const active = displayed.find(isActive);
  setStatus(status, displayed.map(({ message }) => message).join("\n"), displayed.some(({ isError }) => isError));
  progressBar.hidden = !active;
  if (active?.progress) progressBar.value = active.progress;
  else progressBar.removeAttribute("value");
  // The disabled attribute would drop the keyboard focus.
  submitButton.setAttribute("aria-disabled", isSending());
}

export function renderTeachForm(model) {
  // A time-aware model needs a time for each token, which pasted text lacks.
  const canTeach = model !== null && catalog.canWrite && model.settings.architecture !== "time-aware";
  displayedModel = canTeach ? model : null;
  getElement("teach-panel").hidden = !canTeach;
  getElement("teach-target").textContent = displayedModel?.name ?? "";
  textarea.placeholder = canTeach && isBasketModel(model)
    ? 'Paste a basket on each line, with spaces between items: SKU-7 "soy sauce"'
    : "Paste text. Each line is a document.";
  renderSubmissions();
}

async function postDocuments(model, { text, idPrefix }) {
  // A post creates a missing model, and the catalog may be seconds old.
  const currentModel = await getJson(getModelPath(model)).catch(ignoreStatus(404));
  if (!currentModel || getModelId(currentModel) !== getModelId(model)) {
    throw new ApiError(`The model “${model.name}” was deleted. The text was not sent.`, { status: 404 });
  }
  const body = encodeDocuments(text, currentModel, idPrefix);
  return sendRequest("POST", `${getModelPath(model)}/documents`, { body });
}

function addSubmission(model, text) {
  const inactive = getDisplayedSubmissions().filter((submission) => !isActive(submission));
  // An unacknowledged post may have been stored, so its retry reuses the document ids.
  const previous = inactive.find((submission) => submission.phase === "unacknowledged" && submission.text === text);
  const submission = { modelId: getModelId(model), text, idPrefix: previous?.idPrefix ?? createIdPrefix() };
  submissions = [...submissions.filter((other) => !inactive.includes(other)), submission];
  return submission;
}

async function submitText(model, text) {
  const submission = addSubmission(model, text);
  const updateSubmission = (changes) => {
    Object.assign(submission, changes);
    renderSubmissions();
  };
  updateSubmission({ phase: "sending", message: "Sending…" });
  try {
    const queuedTask = await postDocuments(model, submission);
    if (textarea.value === text) textarea.value = "";
    submission.phase = "training";
    const task = await waitForTask(queuedTask, (message, progress) => updateSubmission({ message, progress }));
    const message = await describeOutcome(task, model);
    updateSubmission({ phase: "finished", message, isError: task.status !== "succeeded" });
  } catch (error) {
    const phase = submission.phase === "sending" ? "unacknowledged" : "finished";
    const advice = error.isTransient ? " Press Learn to retry; the text will not be counted twice." : "";
    updateSubmission({ phase, message: error.message + advice, isError: true });
    if (!(error instanceof ApiError)) reportError(error);
    if (error.isTransient) return;
  }
  refreshCatalog();
}

handleSubmit(getElement("teach"), () => {
  if (!textarea.value.trim()) textarea.value = "";
  if (textarea.reportValidity() && displayedModel && !isSending()) submitText(displayedModel, textarea.value);
});
