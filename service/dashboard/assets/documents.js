// Converts pasted text to the body of a post.

export const isBasketModel = (model) => model.settings.window === "document";

/** Splits at whitespace, except within an item that is enclosed in double quotes. */
const splitItems = (line) =>
  Array.from(line.matchAll(/"([^"]+)"(?!\S)|\S+/g), ([item, quotedItem]) => quotedItem ?? item);

/** crypto.randomUUID is unavailable over plain HTTP, except on localhost. */
export const createIdPrefix = () => `dashboard-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

/** Returns NDJSON with a document for each line. The ids make a repeated post idempotent. */
export function encodeDocuments(text, model, idPrefix) {
  const lines = text.toWellFormed().split("\n").filter((line) => line.trim());
  const records = lines.map((line, index) => {
    // The service would lowercase and split `text`; it stores `tokens` verbatim.
    const content = isBasketModel(model) ? { tokens: splitItems(line) } : { text: line };
    return JSON.stringify({ id: `${idPrefix}-${index + 1}`, ...content });
  });
  return new Blob([records.join("\n")], { type: "application/x-ndjson" });
}
