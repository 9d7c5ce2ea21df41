/** Tells a constrained answer or a call of a tool that was cut short from a whole one. */

import { IncompleteAnswerError } from "./errors.js";
import { asList, shown } from "./feeds.js";
import { CUT_CALLS } from "./outputs.js";
import type { GenerateOptions, Metadata, Result } from "./types.js";

/** How a message names the part of a turn in which it was cut. */
const WHERE = {
  reasoning: " while the model was still reasoning",
  text: "",
  calls: " before a call of a tool was whole",
};
type Part = keyof typeof WHERE;

/** Throws if a limit or a stop string has ended a constrained result, or a call of a tool. */
export function throwIfIncomplete(
  metadata: Metadata,
  options: GenerateOptions,
  rows: Result[][],
): void {
  const cut = isConstrained(metadata, options) ? [...CUT_CALLS, "length", "stop"] : CUT_CALLS;
  for (const [row, results] of rows.entries()) {
    const unfinished = results.find(({ finish_reason }) => cut.includes(finish_reason));
    if (!unfinished) continue;
    const which = rows.length > 1 ? `the answer to the text at ${row}` : "the answer";
    const part = partOf(metadata, unfinished);
    const reason = unfinished.finish_reason.startsWith("stop")
      ? stopped(options.stop ?? metadata.defaults.stop, part)
      : limited(metadata, unfinished, part);
    throw new IncompleteAnswerError(
      `${which} is incomplete, as ${reason}`,
      unfinished.output,
      rows,
    );
  }
}

/** An empty grammar lifts a baked one. */
function isConstrained(metadata: Metadata, { choices, grammar }: GenerateOptions): boolean {
  return Boolean(choices ?? grammar?.length ?? metadata.has_default_grammar);
}

/** Whatever a model writes after its reasoning is in the output, or else is a call. */
function partOf({ reasoning }: Metadata, { finish_reason, output }: Result): Part {
  if (CUT_CALLS.includes(finish_reason)) return "calls";
  return reasoning && !output ? "reasoning" : "text";
}

function stopped(stop: unknown, part: Part): string {
  const cause = `the stop string ${asList(stop).map(shown).join(" or ")} ended it${WHERE[part]}`;
  return `${cause}: give no stop string that the answer may hold`;
}

/** No `max_new_tokens` takes an answer past the model's last position, or LongRoPE's switch. */
function limited(
  { limits }: Metadata,
  { input_ids, output_ids: { length }, reasoning }: Result,
  part: Part,
): string {
  const total = input_ids.length + length;
  const isAtEnd = total === limits.positions || total - 1 === limits.short_context;
  const first = isAtEnd
    ? `shorten the text, which with its answer ends at ${total} tokens`
    : "give a higher max_new_tokens";
  const second =
    part === "reasoning" || (part === "calls" && reasoning)
      ? "bake with the --template-option that turns reasoning off"
      : "bound a schema with maxLength and maxItems";
  const limit = `${length} token${length === 1 ? "" : "s"}`;
  return `it reached the limit of ${limit}${WHERE[part]}: ${first}, or ${second}`;
}
