/** What the shared table of known faults says, read apart from the wrapper's own copy. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { env } from "onnxruntime-common";
import type { FAULTS } from "../src/shared-tables.js";
import { CASES } from "./expected.js";
import { metadataOf } from "./files.js";

const file = new URL("../../../python/opening/known_faults.json", import.meta.url);
export const TABLE: typeof FAULTS = JSON.parse(readFileSync(file, "utf8"));

export function firstRowFor(facts: Record<string, unknown>): (typeof TABLE)[number] | undefined {
  return TABLE.find(({ when }) =>
    Object.keys(when).every((key) => when[key]?.includes(facts[key])),
  );
}

/** `check` must pass, unless the table says that the installed runtime refuses the bundle. */
export async function passesOrIsListed(
  bundle: string,
  processor: string,
  check: () => Promise<void>,
): Promise<void> {
  const metadata = await metadataOf(resolve(CASES, bundle));
  const { onnxbake } = metadata.versions as { onnxbake: string };
  const [baked_by, runtime] = [onnxbake, env.versions.common].map((v) => /^\d+\.\d+/.exec(v)?.[0]);
  const options = { prepacking: true, optimizations: true };
  const row = firstRowFor({ ...metadata, baked_by, runtime, processor, ...options });
  if (row) await assert.rejects(check, ({ message }: Error) => message.includes(row.fault));
  else await check();
}
