/** Runs arrays of any length through a bundle's graph, a batch at a time. */

import { split } from "./batches.js";
import { rowLengths } from "./feeds.js";
import type { Outputs } from "./outputs.js";
import type { Runner } from "./runner.js";
import { nextTask } from "./signals.js";

/** The rows of each text input, by its name. */
export type Columns = Record<string, unknown[]>;

/**
 * Returns one result for each row, in order. `read` converts a batch's outputs to results. All
 * batches get the same parameters. A `signal` is heard before and after each batch.
 */
export function callInBatches<RowResult>(
  runner: Runner,
  texts: Columns,
  parameters: object,
  read: (outputs: Outputs, batch: Columns) => RowResult[],
  signal?: AbortSignal,
): Promise<RowResult[]> {
  const given = runner.given(parameters);
  const lengths = rowLengths(texts);
  const batches = split(lengths, runner.metadata, given);

  // All the batches are queued as one job, so that `release` waits for the last of them.
  return runner.queue(async (run) => {
    signal?.throwIfAborted();
    const results = new Array<RowResult>(lengths.length);
    for (const rows of batches) {
      const batch = select(texts, rows);
      const outputs = await run({ ...runner.seeded(given, rows.length), ...batch });
      if (signal) await nextTask();
      signal?.throwIfAborted();
      for (const [at, result] of read(outputs, batch).entries())
        results[rows[at] as number] = result;
    }
    return results;
  });
}

function select(texts: Columns, rows: number[]): Columns {
  const columns = Object.entries(texts).map(([name, all]) => [name, rows.map((row) => all[row])]);
  return Object.fromEntries(columns);
}
