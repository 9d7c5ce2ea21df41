/** The files that the tests read, and the comparison with what Python gave. */

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import type { Case, Outcome } from "./cases.js";
import type { SpeechCase } from "./speech-cases.js";
import type { StreamCase } from "./stream-cases.js";
import type { ToolCase } from "./tool-cases.js";

export const CASES = resolve(process.env.ONNXBAKE_CASES ?? "");
export const FIXTURES = fileURLToPath(new URL("../fixtures", import.meta.url));
export const PAIR = "a pair #1.onnx";
/** More threads would only spin between the many short calls of a stream. */
export const ONE_THREAD = { intraOpNumThreads: 1 };

/** What the tests that run out of memory ask for, and what they must be told. */
export const TOO_MUCH = {
  text: "a ".repeat(8000),
  options: { num_beams: 64, min_new_tokens: 4000, max_new_tokens: 4000, max_input_length: 8000 },
  loading: /out of memory while loading .*large\.onnx: bake with a lower --precision, /,
  calling: /out of memory in this call: .*, or lower max_input_length, max_new_tokens, num_beams /,
};

const file = join(CASES, "cases.json");
const cure =
  "set ONNXBAKE_CASES to a folder made by `python -m tests.support.cases.consumer_cases FOLDER`";
assert(existsSync(file), `${file} is missing: ${cure}`);

const all: Case[] = JSON.parse(readFileSync(file, "utf8"));
export const BUNDLES = [...new Set(all.map(({ bundle }) => bundle))];

const streams: StreamCase[] = JSON.parse(readFileSync(join(CASES, "streams.json"), "utf8"));
export const STREAM_BUNDLES = [...new Set(streams.map(({ bundle }) => bundle))];

const tools: ToolCase[] = JSON.parse(readFileSync(join(CASES, "tools.json"), "utf8"));
export const TOOL_BUNDLES = [...new Set(tools.map(({ bundle }) => bundle))];

export const SPEECH_CASES: SpeechCase[] = JSON.parse(
  readFileSync(join(CASES, "speech.json"), "utf8"),
);

const oldInt4 = new URL("../../../../tests/released/v0.1.0-int4/", import.meta.url);
/** Some runtimes misread this bundle of 0.1.0, so its cases are not among the shared ones. */
export const OLD_INT4 = {
  path: fileURLToPath(new URL("released-0.1-int4.onnx", oldInt4)),
  cases: JSON.parse(readFileSync(new URL("cases.json", oldInt4), "utf8")) as Case[],
};

export function streamCasesOf(bundle: string): StreamCase[] {
  const cases = streams.filter((each) => each.bundle === bundle);
  assert(cases.length, `no case has ${bundle}`);
  return cases;
}

export function toolCasesOf(bundle: string): ToolCase[] {
  return tools.filter((each) => each.bundle === bundle);
}

export function streamCaseNamed(name: string): StreamCase {
  return streams.find((each) => each.name === name) ?? assert.fail(`no case is named ${name}`);
}

export function casesOf(bundle: string): Case[] {
  const cases = all.filter((each) => each.bundle === bundle);
  assert(cases.length, `no case has ${bundle}`);
  return cases;
}

export function caseNamed(name: string): Case {
  return all.find((each) => each.name === name) ?? assert.fail(`no case is named ${name}`);
}

export async function compare(t: TestContext, cases: Case[], found: Outcome[]): Promise<void> {
  for (const [index, { name, results, truncated, tolerance, error }] of cases.entries()) {
    const expected = results ? { results, ...(truncated && { truncated }) } : { error };
    await t.test(name, () =>
      assert.deepEqual(withCloseScores(found[index], expected, tolerance), expected),
    );
  }
}

export async function compareStreams(
  t: TestContext,
  cases: { name: string }[],
  found: object[],
): Promise<void> {
  for (const [index, expected] of cases.entries()) {
    await t.test(expected.name, () =>
      assert.deepEqual(withCloseScores(found[index], expected), expected),
    );
  }
}

/**
 * `found`, with each number replaced by the expected one if they differ only by float error.
 * Integers, such as ids and offsets, are never that close.
 */
function withCloseScores(found: unknown, expected: unknown, tolerance = 1e-4): unknown {
  if (typeof found === "number" && typeof expected === "number") {
    return Math.abs(found - expected) < tolerance ? expected : found;
  }
  if (!(found instanceof Object && expected instanceof Object)) return found;
  const entries = Object.entries(found).map(([name, value]) => [
    name,
    withCloseScores(value, Reflect.get(expected, name), tolerance),
  ]);
  return Array.isArray(found) ? entries.map(([, value]) => value) : Object.fromEntries(entries);
}
