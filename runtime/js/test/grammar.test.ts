/** What the shared cases leave out: reading a grammar, and values that are none. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { readGrammar } from "../src/index.js";
import { open } from "./calls.js";
import { CASES } from "./expected.js";

const DATE = join(CASES, "date.grammar");

test("a path, a Blob and bytes at any offset give the same grammar", async () => {
  const [bytes, expected] = [readFileSync(DATE), await readGrammar(DATE)];
  assert.equal(expected.byteLength, bytes.length);
  assert.deepEqual(await readGrammar(new Blob([bytes])), expected);
  assert.deepEqual(await readGrammar(Uint8Array.of(0, ...bytes).subarray(1)), expected);
});

test("a file that is no grammar is refused", async () => {
  const bytes = readFileSync(DATE);
  for (const source of [join(CASES, "cases.json"), bytes.subarray(0, -1), new Uint8Array()]) {
    await assert.rejects(readGrammar(source), /is no compiled grammar: make one with/);
  }
});

test("values that are no constraint are refused", async () => {
  const bundle = await open("chat-portable");
  for (const grammar of [DATE, /a/, { type: "string" }, readFileSync(DATE), [1, 2]]) {
    await assert.rejects(bundle.generate("a", { grammar } as object), /what readGrammar returns/);
  }
  await assert.rejects(bundle.generate("a", { choices: [] }), /at least one text/);
  const both = { choices: ["a"], grammar: await readGrammar(DATE) };
  await assert.rejects(bundle.generate("a", both), /choices and grammar/);
});
