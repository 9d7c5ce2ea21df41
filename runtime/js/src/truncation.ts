/** Warns on the console that the model has read only a part of its input. */

const MOST_LISTED = 8;

export const [TEXT, CONVERSATION] = ["the text", "the conversation"];

/** `truncated` has a flag for each input. `only` names the input if the call had no array. */
export function warnIfTruncated(truncated: readonly boolean[], only: string | false): void {
  const rows = truncatedRows(truncated);
  if (!rows.length) return;
  const more = rows.length > MOST_LISTED ? ` and ${rows.length - MOST_LISTED} more` : "";
  const input = only || `the texts at ${rows.slice(0, MOST_LISTED).join(", ")}${more}`;
  const first = only === CONVERSATION ? "drop or shorten messages" : "split it";
  const cure = `${first}, or set a higher max_input_length`;
  console.warn(`onnxbake: the model read only a part of ${input}: ${cure}`);
}

export function truncatedRows(truncated: readonly boolean[]): number[] {
  return truncated.flatMap((isTruncated, row) => (isTruncated ? [row] : []));
}
