/** Tells a constrained answer that was cut short from a whole one. */

import { IncompleteAnswerError } from "./errors.js";
import { asList, shown } from "./feeds.js";
import type { GenerateOptions, Metadata, Result } from "./types.js";

/** Throws if the call is constrained, and a limit or a stop string has ended a result. */
export function throwIfIncomplete(
  metadata: Metadata,
  options: GenerateOptions,
  rows: Result[][],
): void {
  if (!isConstrained(metadata, options)) return;
  for (const [row, results] of rows.entries()) {
    const unfinished = results.find(({ finish_reason }) => finish_reason !== "eos");
    if (!unfinished) continue;
    const which = rows.length > 1 ? `the answer to the text at ${row}` : "the answer";
    const reason =
      unfinished.finish_reason === "stop"
        ? stopped(options.stop ?? metadata.defaults.stop)
        : limited(metadata, unfinished);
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

function stopped(stop: unknown): string {
  const cause = `the stop string ${asList(stop).map(shown).join(" or ")} ended it`;
  return `${cause}: give no stop string that the answer may hold`;
}

/** No `max_new_tokens` takes an answer past the model's last position, or LongRoPE's switch. */
function limited({ limits }: Metadata, { input_ids, output_ids: { length } }: Result): string {
  const total = input_ids.length + length;
  const isAtEnd = total === limits.positions || total - 1 === limits.short_context;
  const first = isAtEnd
    ? `shorten the text, which with its answer ends at ${total} tokens`
    : "give a higher max_new_tokens";
  const cure = `${first}, or bound a schema with maxLength and maxItems`;
  return `it reached the limit of ${length} token${length === 1 ? "" : "s"}: ${cure}`;
}
