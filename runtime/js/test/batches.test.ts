/** A long array is split into batches. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as ort from "onnxruntime-node";
import { split } from "../src/batches.js";
import { Bundle, type Metadata } from "../src/index.js";
import { withReleasedFacts } from "../src/metadata.js";
import { recordCalls } from "./calls.js";
import { CASES } from "./expected.js";

/** An entry of batch_sizes.json, which the Python and Java tests read too. */
interface Sizes {
  name: string;
  metadata: Metadata;
  given: Record<string, number>;
  texts: { bytes: number; count: number }[];
  sizes: number[];
}

const file = new URL("../../../../tests/data/batch_sizes.json", import.meta.url);
const SIZES: Sizes[] = JSON.parse(readFileSync(file, "utf8"));
/** Three short texts fill a batch. */
const WIDE = { num_return_sequences: 40, top_k: 0, max_new_tokens: 4 };

const open = (name: string) => Bundle.open(ort, join(CASES, `${name}.onnx`));
const t5 = await open("t5");

for (const { name, metadata, given, texts, sizes } of SIZES) {
  test(name, () => {
    const lengths = texts.flatMap(({ bytes, count }) => Array(count).fill(bytes));
    const read = metadata.method ? metadata : withReleasedFacts(metadata);
    const found = split(lengths, read, given).map(({ length }) => length);
    assert.deepEqual(found, sizes);
  });
}

test("each text gets what it gets alone", async (t) => {
  const texts = ["a", "The bus was late.", "", "明天", "Rain is on its way to us."];
  const alone = await Promise.all(texts.map((text) => t5.run(text, { ...WIDE, seed: 3 })));
  const run = t.mock.method(Reflect.get(ort.InferenceSession, "prototype"), "run");
  assert.deepEqual(await t5.run(texts, { ...WIDE, seed: 3 }), alone.flat());
  assert.equal(run.mock.callCount(), 2);
});

test("without a seed, copies of a text draw independently, also across batches", async () => {
  const rows = [...(await t5.run(["a", "a", "a", "a"], WIDE)), ...(await t5.run("a", WIDE))];
  assert.equal(new Set(rows.map((row) => JSON.stringify(row))).size, 5);
  const seeded = await t5.run(["a", "a", "a", "a"], { ...WIDE, seed: 3 });
  assert.deepEqual(seeded, Array(4).fill(seeded[0]));
});

test("a released bundle gets one seed for a batch", async (t) => {
  const [released, calls] = [await open("released-loop"), recordCalls(t)];
  await released.run(["a", "b"], { max_new_tokens: 1 });
  assert.equal(calls[0]?.feeds.seed?.size, 1);
});

test("with several results, generate and chat give an array in place of each text", async () => {
  const options = { num_beams: 2, num_return_sequences: 2, max_new_tokens: 4 } as const;
  const expected = (await t5.run(["a", "b"], options)).map((row) => row.map((it) => it.output));
  const found: string[][] = await t5.generate(["a", "b"], options);
  assert.deepEqual(found, expected);
  assert.deepEqual(await t5.generate("a", options), expected[0]);
  const chat = await open("released-0.2-chat");
  const answers = await chat.chat([{ role: "user", content: "a" }], options);
  assert.deepEqual(answers, await chat.generate("a", options));
});

test("the warning has the indices of the whole array", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const options = { num_beams: 64, max_input_length: 5, max_new_tokens: 1 };
  await t5.generate(["a", "a b c d e f", "a", "a b c d e f g h"], options);
  assert.match(warn.mock.calls[0]?.arguments[0], /the texts at 1, 3:/);
});

test("more texts than the graph takes are tokenized, and release waits for them", async () => {
  const bundle = await open("tokens");
  const texts = Array.from({ length: 1025 }, (_, row) => "a ".repeat(row % 7));
  const seven = await bundle.tokenize(texts.slice(0, 7));
  const expected = texts.map((_, row) => seven[row % 7]);
  const [found] = await Promise.all([bundle.tokenize(texts), bundle.release()]);
  assert.deepEqual(found, expected);
});

test("questions stay with their contexts", async () => {
  const bundle = await open("answers");
  const questions = ["Who?", "What is it?", "Why?"];
  const contexts = ["😀 Ada won. 😀", "The bus was late. ".repeat(1300), "😀😀 明天"];
  const alone = questions.map((question, row) => bundle.answer(question, contexts[row] as string));
  assert.deepEqual(await bundle.answer(questions, contexts), await Promise.all(alone));
  await assert.rejects(bundle.answer(questions.slice(1), contexts), {
    name: "InputError",
    message: /^question and context must have the same number of rows/,
  });
});
