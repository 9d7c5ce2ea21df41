/** Warns on the console that the model has read only a part of its input. */

import type { Result } from "./types.js";

const MOST_LISTED = 8;

export function warnOfCutTexts(results: readonly Result[], isOneText: boolean): void {
  const rows = results.flatMap(({ truncated }, row) => (truncated ? [row] : []));
  warnOfCutRows(rows, isOneText);
}

/** `rows` are the indices of the texts that were cut. There may be none. */
export function warnOfCutRows(rows: readonly number[], isOneText: boolean): void {
  const more = rows.length > MOST_LISTED ? ` and ${rows.length - MOST_LISTED} more` : "";
  const listed = rows.slice(0, MOST_LISTED).join(", ") + more;
  if (rows.length) warn(isOneText ? "the text" : `the texts at ${listed}`, "split it");
}

export function warnOfCutConversation({ truncated }: Result): void {
  if (truncated) warn("the conversation", "drop or shorten messages");
}

function warn(input: string, cure: string): void {
  const cures = `${cure}, or set a higher max_input_length`;
  console.warn(`onnxbake: the model read only a part of ${input}: ${cures}`);
}
