/** What the shared cases do not show of embed, rerank, classify and entities. */

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Entity } from "../src/index.js";
import { open, recordCalls } from "./calls.js";

const [embedder, reranker, classifier, finder] = await Promise.all([
  open("embed"),
  open("rerank-int8"),
  open("classify"),
  open("entities"),
]);
const [TEXT, PAIR] = ["😀 the 明天 𠮷 b", "Who?"];
const TEXTS = ["a", TEXT, "the café"];
const MANY = Array.from({ length: 1025 }, (_, row) => TEXTS[row % 3] as string);

const spans = (found: Entity[]) => found.map(({ score: _, ...span }) => span);

test("a string gets one result, where an array gets an array", async () => {
  const vector = await embedder.embed(TEXT);
  assert(vector instanceof Float32Array);
  assert.equal(vector.buffer.byteLength, 4 * Number(embedder.metadata.dimensions));
  assert.deepEqual(await embedder.embed([TEXT]), [vector]);
  assert.deepEqual(await reranker.rerank(PAIR, [TEXT]), [await reranker.rerank(PAIR, TEXT)]);
  assert.deepEqual(await classifier.classify([TEXT]), [await classifier.classify(TEXT)]);
  assert.deepEqual(await finder.entities([TEXT]), [await finder.entities(TEXT)]);
});

test("one query, or one second text, goes with each text", async () => {
  const each = TEXTS.map(() => PAIR);
  assert.deepEqual(await reranker.rerank(PAIR, TEXTS), await reranker.rerank(each, TEXTS));
  const pairs = await classifier.classify(TEXTS, { text_pair: PAIR });
  assert.deepEqual(pairs, await classifier.classify(TEXTS, { text_pair: each }));
  assert.notDeepEqual(pairs, await classifier.classify(TEXTS, { text_pair: undefined }));
});

test("more texts than the graph takes keep their order, and their UTF-16 offsets", async (t) => {
  const three = (await finder.entities(TEXTS)).map(spans);
  assert.match(String(three[1]?.map(({ text }) => text)), /😀|𠮷/u);
  for (const { text, start, end } of three[1] ?? []) assert.equal(TEXT.slice(start, end), text);
  const calls = recordCalls(t);
  const expected = MANY.map((_, row) => three[row % 3]);
  assert.deepEqual((await finder.entities(MANY)).map(spans), expected);
  assert.equal(calls.length, 2);
});

test("cut texts get one warning, unless there is a handler", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const texts = Array(11).fill("a b c d e f").with(1, "a");
  const onTruncated = t.mock.fn();
  await classifier.classify(texts, { max_input_length: 5 });
  await classifier.classify("a", { max_input_length: 5, onTruncated });
  await classifier.classify(texts.slice(1, 3), { max_input_length: 5, onTruncated });
  assert.equal(warn.mock.callCount(), 1);
  assert.match(warn.mock.calls[0]?.arguments[0], /the texts at 0, 2, 3, 4, 5, 6, 7, 8 and 2 more:/);
  assert.equal(onTruncated.mock.callCount(), 1);
  assert.deepEqual(onTruncated.mock.calls[0]?.arguments, [[1]]);
});

test("an abort throws its reason, and no further batch is run", async (t) => {
  const [calls, stopper, reason] = [recordCalls(t), new AbortController(), new Error("enough")];
  const running = embedder.embed(MANY, { signal: stopper.signal });
  setImmediate(() => stopper.abort(reason));
  await assert.rejects(running, reason);
  await assert.rejects(embedder.embed("a", { signal: stopper.signal }), reason);
  assert.equal(calls.length, 1);
});

test("texts are no parameters", () => {
  assert.deepEqual(embedder.parameters, ["max_input_length", "prompt"]);
  assert.deepEqual(reranker.parameters, ["max_input_length"]);
  assert.deepEqual(classifier.parameters, ["max_input_length"]);
});

const REFUSED: [() => Promise<unknown>, RegExp][] = [
  [() => embedder.embed("a", "query" as never), /must be an object: .*\{ prompt: name \}$/],
  [() => classifier.classify(["a"], ["b"] as never), /\{ text_pair: text \}$/],
  [() => embedder.embed("a", { signal: true as never }), /^signal must be an AbortSignal/],
  [() => embedder.embed("a", { onTruncated: 1 as never }), /^onTruncated must be a function/],
  [() => finder.entities("a", { prompt: "query" } as never), /^prompt is not a parameter/],
  [() => reranker.rerank(null as never, TEXTS), /^query must be a string/],
  [() => classifier.classify("a", { text_pair: "\ud83d" }), /^text_pair must be valid UTF-8/],
];
for (const [call, message] of REFUSED) {
  test(`refuses with ${message}`, () => assert.rejects(call, { name: "InputError", message }));
}

test("the wrong method names the right one", async () => {
  await assert.rejects(embedder.generate("a"), {
    name: "BundleError",
    message: /call Bundle\.embed,/,
  });
  await assert.rejects(classifier.entities("a"), { message: /call Bundle\.classify,/ });
  await assert.rejects(finder.embed("a"), { message: /call Bundle\.entities,/ });
});
