/**
 * Splits a long list into batches, so that a call's memory does not grow with the list. The
 * coefficients are the metadata's `batch`, which docs/calls.md describes.
 */

import type { Values } from "./feeds.js";
import type { Metadata } from "./types.js";

/**
 * Returns the row indices of each batch, given each row's length in bytes.
 *
 * Rows of similar length go together, to reduce padding. The longest come first, so that a
 * text that is too long fails before the others are run. An empty list is one empty batch, because
 * the graph still has to check the parameters.
 */
export function split(lengths: readonly number[], metadata: Metadata, given: Values): number[][] {
  if (lengths.length <= 1) return [lengths.map((_, row) => row)];
  const order = lengths.map((length, row) => ({ length, row })).sort((a, b) => b.length - a.length);
  const batches: number[][] = [];
  for (let start = 0; start < order.length; ) {
    const size = rowsThatFit(order[start]?.length ?? 0, metadata, given);
    const rows = order.slice(start, start + size).map(({ row }) => row);
    batches.push(rows.sort((a, b) => a - b));
    start += size;
  }
  return batches;
}

/** `given` holds the caller's parameters. The graph refuses one that is out of range. */
function rowsThatFit(
  longest: number,
  { batch, limits, defaults }: Metadata,
  given: Values,
): number {
  const value = (term: (string | number)[]) => {
    const known = [given, limits, defaults].flatMap((from) =>
      term.flatMap((name) => from[name] ?? []),
    );
    return Number(known[0] ?? term.at(-1));
  };
  const largest = (terms: (string | number)[][]) => Math.max(0, ...terms.map(value));
  const read = Math.min(batch.template_bytes + longest, largest(batch.input_tokens));
  const tokens = read + largest(batch.sequences) * largest(batch.new_tokens);
  return Math.max(
    Math.floor(Math.min(batch.rows, batch.bytes / longest, batch.tokens / tokens)),
    1,
  );
}
