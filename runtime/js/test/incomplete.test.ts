/** A constrained answer that a limit or a stop string cuts is never returned as if it were whole. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import * as ort from "onnxruntime-node";
import { throwIfIncomplete } from "../src/incomplete.js";
import { Bundle, IncompleteAnswerError, OnnxbakeError, readGrammar } from "../src/index.js";
import { open } from "./calls.js";
import { CASES } from "./expected.js";
import { withMetadata } from "./files.js";

const bundle = await open("chat-portable");
const CHOICE = "shipping and handling of all the parcels";
const CUT = { choices: [CHOICE], max_new_tokens: 2 };
const INCOMPLETE = { name: "IncompleteAnswerError" };

test("generate throws, with all that the call gave", async () => {
  const results = await bundle.run(["a", "b"], CUT);
  const partial = String(results[0]?.[0]?.output);
  assert(CHOICE.startsWith(partial) && partial !== CHOICE);
  await assert.rejects(bundle.generate(["a", "b"], CUT), {
    ...INCOMPLETE,
    message: /^the answer to the text at 0 is incomplete, as .* of 2 tokens: .*max_new_tokens/,
    partial,
    results,
  });
  assert(IncompleteAnswerError.prototype instanceof OnnxbakeError);
  assert.equal(await bundle.generate("a", { choices: [CHOICE] }), CHOICE);
});

test("a grammar and a stop string count too", async () => {
  const grammar = await readGrammar(join(CASES, "date.grammar"));
  await assert.rejects(bundle.generate("a", { grammar, max_new_tokens: 1 }), /limit of 1 token:/);
  await assert.rejects(bundle.generate("a", { choices: [CHOICE], stop: " and" }), {
    message: /^the answer is incomplete, as the stop string " and" ended it/,
    partial: "shipping",
  });
});

test("no higher limit is advised where the model ends", async () => {
  const results = await bundle.run("a", CUT);
  const total = Number(results[0]?.[0]?.input_ids.length) + 2;
  const cure = `2 tokens: shorten the text, which with its answer ends at ${total} tokens, or bound`;
  for (const [name, value] of Object.entries({ positions: total, short_context: total - 1 })) {
    const limits = { [name]: value };
    const check = () => throwIfIncomplete({ ...bundle.metadata, limits }, CUT, results);
    assert.throws(check, new RegExp(cure));
  }
});

test("a stream throws after its pieces", async () => {
  const [stream, pieces] = [bundle.stream("a", { ...CUT, chunk_tokens: 1 }), [] as string[]];
  const partial = (await bundle.run("a", CUT))[0]?.[0]?.output;
  const read = async () => {
    for await (const piece of stream) pieces.push(piece);
  };
  await assert.rejects(read, { ...INCOMPLETE, partial });
  assert.deepEqual([pieces.join(""), stream.result?.finish_reason], [partial, "length"]);
});

test("a chat throws, and a conversation does not keep the turn", async () => {
  await assert.rejects(bundle.chat([{ role: "user", content: "a" }], CUT), INCOMPLETE);
  const talk = bundle.conversation(CUT);
  await assert.rejects(talk.send("a"), INCOMPLETE);
  await assert.rejects(talk.send("a", { chunk_tokens: 1 }), INCOMPLETE);
  assert.deepEqual([talk.messages, talk.lastResult], [[], undefined]);
  assert.equal(await talk.send("a", { max_new_tokens: 60 }), CHOICE);
});

test("a baked grammar counts, unless the call lifts it", async () => {
  const path = join(CASES, "chat-portable.onnx");
  const baked = await Bundle.open(ort, await withMetadata(path, { has_default_grammar: true }));
  const two = { min_new_tokens: 2, max_new_tokens: 2 };
  await assert.rejects(baked.generate("a", two), INCOMPLETE);
  assert.equal(await baked.generate("a", { ...two, grammar: [] }), await bundle.generate("a", two));
});
