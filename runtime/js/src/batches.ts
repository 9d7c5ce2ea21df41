/**
 * Cuts a long list into batches, so that a call's memory does not grow with the list.
 * `batch_size.py` and `Batches.java` have the same rule, which docs/calls.md describes.
 */

import type { Metadata } from "./types.js";

const MAX_ROWS = 1024;
const MAX_BYTES = 2 ** 20;
/** The most tokens that a batch reads and generates. This keeps it within the graph's limits. */
const MAX_TOKENS = 8192;
/** A sequence counts as at least this many tokens: even a short one needs a row of logits. */
const MIN_NEW_TOKENS = 64;
const DEFAULT_NEW_TOKENS = 256;

type TokenEstimate = (length: number) => number;

/**
 * Returns the row indices of each batch, given each row's length in bytes.
 *
 * Rows of similar length go together, to reduce padding. The longest come first, so that a
 * text that is too long fails before the others are run. An empty list is one empty batch, because
 * the graph still has to check the parameters.
 */
export function cut(lengths: readonly number[], tokens: TokenEstimate): number[][] {
  const order = lengths.map((length, row) => ({ length, row })).sort((a, b) => b.length - a.length);
  const batches: number[][] = [];
  for (let start = 0; start < order.length; ) {
    const longest = order[start]?.length || 1;
    const fitting = Math.min(MAX_ROWS, MAX_BYTES / longest, MAX_TOKENS / tokens(longest));
    const size = Math.max(Math.floor(fitting), 1);
    const rows = order.slice(start, start + size).map(({ row }) => row);
    batches.push(rows.sort((a, b) => a - b));
    start += size;
  }
  return batches.length ? batches : [[]];
}

/**
 * Returns a function from a row's bytes to the most tokens that are read and generated for it.
 *
 * Only the graph can tokenize, so each byte counts as one token. `given` holds the caller's integer
 * parameters. They are not checked here: the graph refuses one that is out of range.
 */
export function tokenEstimate(metadata: Metadata, given: Record<string, number>): TokenEstimate {
  if (metadata.task === "question-answering") return (length) => length;
  if (metadata.task !== "generate") return () => 1; // The graph bounds a model's memory by itself.

  const setting = (names: string[], otherwise = 1) => {
    const values = [given, metadata.defaults].flatMap((from) => names.map((name) => from[name]));
    return Math.max(Number(values.find((value) => value !== undefined) ?? otherwise), 1);
  };
  const sequences = Math.max(setting(["num_beams"]), setting(["num_return_sequences"]));
  // A checkpoint's own limit is a ceiling, which results rarely reach.
  const isRequest = (given.max_new_tokens ?? given.max_length) !== undefined;
  const expected = isRequest ? undefined : metadata.limits?.expected_new_tokens;
  const newTokens = Math.max(
    expected ?? setting(["max_new_tokens", "max_length"], DEFAULT_NEW_TOKENS),
    setting(["min_new_tokens", "min_length"]),
    MIN_NEW_TOKENS,
  );
  const chat = metadata.chat as { before: string; after: string } | null;
  const template = new TextEncoder().encode([metadata.prefix, chat?.before, chat?.after].join(""));
  const maxInputLength = setting(["max_input_length"], MAX_TOKENS);
  return (length) => Math.min(template.length + length, maxInputLength) + sequences * newTokens;
}
