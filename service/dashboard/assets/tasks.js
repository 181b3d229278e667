// Polls a task until it finishes, and describes its state.

import { getJson, getModelPath, sleep } from "./api.js";
import { formatCount } from "./format.js";

const MIN_POLL_INTERVAL_MS = 150;
const MAX_POLL_INTERVAL_MS = 2000;

const isUnfinished = (task) => task.status === "queued" || task.status === "running";

/**
 * Returns the finished task, and calls `onProgress(message, fraction)` until then. Failed polls
 * are repeated, since the task runs regardless. Throws ApiError if the task no longer exists.
 */
export async function waitForTask(task, onProgress) {
  let pollError = null;
  let intervalMs = MIN_POLL_INTERVAL_MS;
  while (isUnfinished(task)) {
    const detail = pollError ? "The text is stored. Reconnecting…" : task.error?.message ?? "";
    onProgress(`Task ${task.id} is ${task.status}. ${detail}`.trim(), task.progress);
    await sleep(Math.max(intervalMs, pollError?.retryAfterMs ?? 0));
    intervalMs = Math.min(1.3 * intervalMs, MAX_POLL_INTERVAL_MS);
    try {
      task = await getJson(`tasks/${task.id}`);
      pollError = null;
    } catch (error) {
      if (error.code === "unknown_task") throw error;
      pollError = error;
    }
  }
  return task;
}

/** Returns a message for a finished task. It does not throw, since the outcome is already known. */
export async function describeOutcome(task, model) {
  if (task.status === "canceled") return `Task ${task.id} was canceled.`;
  if (task.status !== "succeeded") return `Task ${task.id} ${task.status}. ${task.error?.message ?? ""}`;
  if (task.unchanged === task.documents) return "The text was already learned, and is not counted twice.";
  if (task.note) return task.note;
  const report = await getJson(`${getModelPath(model)}/versions/${task.version}`).catch(() => null);
  if (!report) return `Version ${task.version} learned the text.`;
  const minCount = formatCount(model.settings.min_count, "time");
  const hint = report.new_words ? "" : ` A word gets a vector once it is seen ${minCount}.`;
  return `Version ${report.version} learned ${formatCount(report.tokens, "token")} and ` +
    `${formatCount(report.new_words, "new word")} in ${report.seconds.toFixed(2)} s.${hint}`;
}
