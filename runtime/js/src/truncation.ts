/** Warns on the console that the model has read only a part of its input. */

import type { Result } from "./types.js";

export function warnOfCutTexts(results: readonly Result[], isOneText: boolean): void {
  const rows = results.flatMap(({ truncated }, row) => (truncated ? [row] : []));
  if (rows.length) warn(isOneText ? "the text" : `the texts at ${rows.join(", ")}`, "split it");
}

export function warnOfCutConversation({ truncated }: Result): void {
  if (truncated) warn("the conversation", "drop or shorten messages");
}

function warn(input: string, cure: string): void {
  const cures = `${cure}, or set a higher max_input_length`;
  console.warn(`onnxbake: the model read only a part of ${input}: ${cures}`);
}
