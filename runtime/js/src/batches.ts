/**
 * Cutting a long list into batches, so that a call's memory does not grow with the list.
 * `batch_size.py` and `Batches.java` have the same rule, which docs/bundle.md describes.
 */

import type { Metadata } from "./types.js";

const MOST_ROWS = 1024;
const MOST_BYTES = 2 ** 20;
/** Those that a batch reads and generates. No batch of this size is over a limit of the graph. */
const MOST_TOKENS = 8192;
/** Each beam needs its logits, however soon it ends. */
const LEAST_NEW_TOKENS = 64;
const DEFAULT_NEW_TOKENS = 256;

type TokenEstimate = (length: number) => number;

/**
 * The row indices of each batch, from each row's length in bytes.
 *
 * Rows of like length go together, so that little is padding. The longest come first, so that a
 * text that is too long fails before the others are run. An empty list is one empty batch, because
 * the graph still has to check the parameters.
 */
export function cut(lengths: readonly number[], tokens: TokenEstimate): number[][] {
  const order = lengths.map((length, row) => ({ length, row })).sort((a, b) => b.length - a.length);
  const batches: number[][] = [];
  for (let start = 0; start < order.length; ) {
    const longest = order[start]?.length || 1;
    const fitting = Math.min(MOST_ROWS, MOST_BYTES / longest, MOST_TOKENS / tokens(longest));
    const size = Math.max(Math.floor(fitting), 1);
    const rows = order.slice(start, start + size).map(({ row }) => row);
    batches.push(rows.sort((a, b) => a - b));
    start += size;
  }
  return batches.length ? batches : [[]];
}

/**
 * From a row's length in bytes to the most tokens that the model reads and generates for it.
 *
 * Only the graph can tokenize, so each byte counts as one token. `given` holds the caller's integer
 * parameters. They may be out of range, which the graph will say.
 */
export function tokenEstimate(metadata: Metadata, given: Record<string, number>): TokenEstimate {
  if (metadata.task === "tokenize") return () => 1; // It has no model, so only rows and bytes count.
  if (metadata.task !== "generate") return (length) => length;

  const setting = (names: string[], otherwise = 1) => {
    const values = [given, metadata.defaults].flatMap((from) => names.map((name) => from[name]));
    return Math.max(Number(values.find((value) => value !== undefined) ?? otherwise), 1);
  };
  const sequences = Math.max(setting(["num_beams"]), setting(["num_return_sequences"]));
  const newTokens = Math.max(
    setting(["max_new_tokens", "max_length"], DEFAULT_NEW_TOKENS),
    setting(["min_new_tokens", "min_length"]),
    LEAST_NEW_TOKENS,
  );
  const chat = metadata.chat as { before: string; after: string } | null;
  const template = new TextEncoder().encode([metadata.prefix, chat?.before, chat?.after].join(""));
  const mostRead = setting(["max_input_length"], MOST_TOKENS);
  return (length) => Math.min(template.length + length, mostRead) + sequences * newTokens;
}
