/** What the wrapper adds to the graph: arguments, return shapes and refusals. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import * as ort from "onnxruntime-node";
import { Bundle, type GenerateOptions, type Result } from "../src/index.js";
import { CASES, caseNamed } from "./expected.js";

const open = (name: string) => Bundle.open(ort, join(CASES, `${name}.onnx`));
const [t5, reader, tokenizer] = await Promise.all([open("t5"), open("answers"), open("tokens")]);
const SAMPLING = { temperature: 1e6, top_k: 0, min_new_tokens: 12, max_new_tokens: 12 };

test("generate gives a string for a string, and an array for an array", async () => {
  const { texts, parameters, results } = caseNamed("t5: greedy");
  const outputs = (results as Result[][]).flat().map(({ output }) => output);
  assert.deepEqual(await t5.generate(texts.text, parameters), outputs);
  assert.equal(await t5.generate(texts.text[0] as string, parameters), outputs[0]);
});

test("generate warns of the texts that were cut", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  await t5.generate(["a", "a b c d e f g h"], { max_input_length: 5, max_new_tokens: 1 });
  assert.match(warn.mock.calls[0]?.arguments[0], /only a part of the texts at 1:/);
});

test("an answer is a slice of the context, in UTF-16 units", async () => {
  const context = "😀😀 😀😀😀 😀 😀😀";
  const found = await reader.answer("Who?", context);
  assert.match(found.answer, /😀/);
  assert.equal(context.slice(found.start, found.end), found.answer);
  assert.deepEqual(await reader.answer(["Who?", "Who?"], context), [found, found]);
  assert.deepEqual(await reader.answer("Who?", [context, context]), [found, found]);
});

test("tokenize gives one row for a string", async () => {
  const { texts, results } = caseNamed("tokens: tokens");
  assert.deepEqual(await tokenizer.tokenize(texts.text[0] as string), results?.[0]);
});

test("a leading U+FEFF is kept", async () => {
  const context = "\ufeff";
  assert.equal((await reader.answer("Who?", context)).answer, context);
});

test("all 64 bits of a seed count, and a number is as good as a bigint", async () => {
  const sample = (seed: number | bigint) => t5.generate("a", { ...SAMPLING, seed });
  assert.equal(await sample(7), await sample(7n));
  assert.notEqual(await sample(2n ** 63n - 1n), await sample(2n ** 63n - 2n));
});

test("a call without a seed gets a random one", async (t) => {
  t.mock.method(crypto, "getRandomValues", (seeds: BigInt64Array) => seeds.fill(7n));
  assert.equal(await t5.generate("a", SAMPLING), await t5.generate("a", { ...SAMPLING, seed: 7 }));
});

test("a boolean is a flag, and undefined is not given", async () => {
  const greedy = await t5.generate("a", { min_new_tokens: 12, max_new_tokens: 12 });
  assert.equal(await t5.generate("a", { ...SAMPLING, do_sample: false, stop: undefined }), greedy);
});

const REFUSED: [unknown, object, RegExp][] = [
  ["\ud83d", {}, /^text must be valid UTF-8: it has a lone surrogate$/],
  ["a", { stop: "\ude00" }, /^stop must be valid UTF-8/],
  [["a", null], {}, /^text must be a string or an array of strings, not null$/],
  ["a", { numBeams: 2 }, /^numBeams is not a parameter of this bundle \(it takes max_length, /],
  ["a", { text: "b" }, /^text is not a parameter/],
  ["a", { num_beams: 1.5 }, /^num_beams must be an integer, not 1.5$/],
  ["a", { top_p: "0.5" }, /^top_p must be a number, not "0.5"$/],
  ["a", { top_p: Number.NaN }, /^top_p must be from 0 to 1$/],
  [["a", "b"], { seed: [1, 2] }, /^seed takes one value/],
  ["a", { seed: 2 ** 60 }, /^seed must be a bigint beyond/],
  ["a", { seed: 2n ** 63n }, /^seed must fit in 64 bits/],
];
for (const [text, options, message] of REFUSED) {
  test(`refuses with ${message}`, () =>
    assert.rejects(t5.generate(text as string, options as GenerateOptions), {
      name: "InputError",
      message,
    }));
}

test("a string tensor is never cut at NUL", () =>
  assert.rejects(tokenizer.tokenize("a\0b"), { name: "InputError", message: /--io both/ }));

test("the wrong method names the right one", () =>
  assert.rejects(reader.generate("a"), { name: "BundleError", message: /call Bundle\.answer/ }));

test("a released bundle says so, and may be released again", async () => {
  const bundle = await open("tokens");
  await bundle.release();
  await bundle.release();
  await assert.rejects(bundle.tokenize("a"), { name: "BundleError", message: /released/ });
});
