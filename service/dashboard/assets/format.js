// Formats numbers and words for display.

export const formatNumber = (value) => value.toLocaleString("en");

export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

export function truncateText(text, maxLength) {
  const codePoints = [...text];
  return codePoints.length > maxLength ? `${codePoints.slice(0, maxLength - 1).join("")}…` : text;
}
