// The service's advice for an unknown word is to post text, which cannot change a pinned version.

import { ApiError } from "./api.js";

/** Returns the unknown_word error for `word` in `version`, or null if that version has it. */
async function fetchLookupError(get, word, version) {
  try {
    await get("word", { word, version });
    return null;
  } catch (error) {
    if (error.code !== "unknown_word") throw error;
    return error;
  }
}

/** Returns a rejection handler for a query of `words` that rewrites the advice for a pinned `version`. */
export const explainUnknownWord = (get, words, version) => async (error) => {
  if (error.code !== "unknown_word" || version === null) throw error;
  for (const word of words) {
    if (words.length > 1 && !await fetchLookupError(get, word, version)) continue;
    const newestError = await fetchLookupError(get, word, null);
    const advice = newestError
      ? `In the newest version: ${newestError.message}`
      : "The newest version has it: use “Back to the newest”.";
    throw new ApiError(`“${word}” is not in the vocabulary of pinned version ${version}. ${advice}`, error);
  }
  throw error;
};
