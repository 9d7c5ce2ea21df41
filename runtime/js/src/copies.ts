/**
 * Keeps the copies of a text apart where they would otherwise all get one sample.
 *
 * A bundle from before 0.3.0 takes one seed for a batch, and a sample follows from the seed and the
 * text. `copies.py` and `Rows.java` have the same rule.
 */

import type { Values } from "./feeds.js";
import type { Metadata } from "./types.js";

const SAMPLING_PARAMETERS = ["temperature", "top_p", "top_k", "min_p"];

/** Returns whether a call samples without a seed, on a bundle that takes only one. */
export function shareSamples({ defaults, limits }: Metadata, given: Values): boolean {
  if ((limits.seeds ?? 1) > 1 || "seed" in given || "seed" in defaults) return false;
  const number = (value: unknown) => Number([value].flat()[0]);
  let samples = number(given.do_sample ?? defaults.do_sample ?? 0) > 0;
  if (!("do_sample" in given)) {
    const isImplied = SAMPLING_PARAMETERS.some((name) => name in given);
    samples = isImplied || (samples && number(given.num_beams ?? 1) === 1);
  }
  return samples && number(given.temperature ?? defaults.temperature ?? 1) > 0;
}

/** Returns the `rows` of a batch as one or more batches, none of which has a text twice. */
export function apart(rows: number[], texts: readonly unknown[]): number[][] {
  const batches: number[][] = [[]];
  const seen = new Map<unknown, number>();
  for (const row of rows) {
    const copy = seen.get(texts[row]) ?? 0;
    seen.set(texts[row], copy + 1);
    batches[copy] ??= [];
    batches[copy].push(row);
  }
  return batches;
}
