/** What the shared cases cannot show of `stream` and `chat`: calls, pace, aborts and refusals. */

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Message, StreamOptions } from "../src/index.js";
import { nextChunkTokens } from "../src/pace.js";
import { fetchedState, followsOn, open, type RecordedCall, recordCalls } from "./calls.js";
import { piecesOf } from "./stream-cases.js";

const [bundle, released] = await Promise.all([open("chat-portable"), open("released-loop")]);
const TWELVE = { min_new_tokens: 12, max_new_tokens: 12 };
const HELLO: Message = { role: "user", content: "Hello" };

const chunkSizes = (calls: RecordedCall[]) =>
  calls.map(({ feeds }) => Number(feeds.chunk_tokens?.data[0]));

test("a chunk is what takes 150 ms, more after a long prompt, and from 1 to 16 tokens", () => {
  assert.equal(nextChunkTokens(2, 9, 45), 6);
  assert.equal(nextChunkTokens(1, 9, 900), 1);
  assert.equal(nextChunkTokens(1, 1000, 900), 15);
  assert.equal(nextChunkTokens(1, 9, 0), 16);
});

test("a stream asks for one token, and then follows the pace unless told a size", async (t) => {
  const calls = recordCalls(t);
  t.mock.method(performance, "now", () => calls.length * 75); // Each call takes 75 ms.
  await piecesOf(bundle.stream("a", TWELVE));
  assert.deepEqual(chunkSizes(calls.splice(0)), [1, 2, 4, 8]);
  await piecesOf(bundle.stream("a", { ...TWELVE, chunk_tokens: 5 }));
  assert.deepEqual(chunkSizes(calls), [5, 5, 5]);
});

test("each call gets the last one's own state tensors, and the same random seed", async (t) => {
  const calls = recordCalls(t);
  await piecesOf(bundle.stream("a", { ...TWELVE, chunk_tokens: 4 }));
  assert(followsOn(calls[0], calls[1]) && followsOn(calls[1], calls[2]));
  await piecesOf(bundle.stream("a", { max_new_tokens: 1 }));
  const seeds = calls.map(({ feeds }) => feeds.seed?.data[0]);
  assert.deepEqual(
    seeds.map((seed) => seed === seeds[0]),
    [true, true, true, false],
  );
});

test("changing the options does not change a stream that was made", async () => {
  const options = { ...TWELVE, stop: ["never"] };
  const expected = await bundle.generate("a", options);
  const stream = bundle.stream("a", options);
  options.stop[0] = expected.slice(0, 1);
  assert.equal((await piecesOf(stream)).join(""), expected);
});

test("batches and chats fetch no state, and the state is no parameter", async (t) => {
  const calls = recordCalls(t);
  const alone = [await bundle.generate("a", TWELVE), await bundle.generate("b c", TWELVE)];
  assert.deepEqual(await bundle.generate(["a", "b c"], TWELVE), alone);
  await bundle.chat([HELLO], TWELVE);
  assert.deepEqual(calls.map(fetchedState), [false, false, false, false]);
  assert.deepEqual(
    bundle.parameters.filter((name) => /role|state|chunk/.test(name)),
    ["chunk_tokens"],
  );
});

test("leaving the loop stops the model, and leaves no result", async (t) => {
  const calls = recordCalls(t);
  const stream = bundle.stream("a", { ...TWELVE, chunk_tokens: 4 });
  for await (const _ of stream) break;
  assert.deepEqual(await piecesOf(stream), []);
  assert.deepEqual([calls.length, stream.result], [1, undefined]);
});

test("an abort throws its reason, and no further call is made", async (t) => {
  const [calls, stopper, reason] = [recordCalls(t), new AbortController(), new Error("enough")];
  const options = { ...TWELVE, chunk_tokens: 4, signal: stopper.signal };
  const stream = bundle.stream("a", options);
  await stream.next();
  stopper.abort(reason);
  await assert.rejects(stream.next(), reason);
  await assert.rejects(bundle.stream("a", options).next(), reason);
  assert.equal(calls.length, 1);
});

test("an unfinished stream does not hold up the release, and then says so", async () => {
  const bundle = await open("stream-t5");
  const stream = bundle.stream("a", { min_new_tokens: 99, max_new_tokens: 99 });
  await stream.next();
  await bundle.release();
  await assert.rejects(stream.next(), { name: "BundleError", message: /released/ });
});

test("a stream and a chat each warn once of input that was cut", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const [text, options] = ["a b ".repeat(99), { ...TWELVE, max_input_length: 64 }];
  await piecesOf(bundle.stream(text, options));
  await bundle.chat([{ role: "user", content: text }], options);
  const parts = warn.mock.calls.map((call) => /part of (.*?):/.exec(call.arguments[0])?.[1]);
  assert.deepEqual(parts, ["the text", "the conversation"]);
});

const REFUSED: [unknown, object, RegExp][] = [
  [["a", "b"], {}, /^stream takes one string, or an array of \{ role, content \}/],
  [HELLO, {}, /^stream takes one string/],
  ["\ud83d", {}, /^text must be valid UTF-8/],
  [[], {}, /^there are no messages/],
  [[null], {}, /^messages\[0\] must be \{ role, content \}, not null$/],
  [[HELLO, { role: "bot", content: "" }], {}, /^messages\[1\]\.role must be .*, not "bot"$/],
  [[{ ...HELLO, tool_calls: [] }], {}, /^messages\[0\] has tool_calls, /],
  [[{ role: "user", content: [] }], {}, /^messages\[0\]\.content must be a string, not an object$/],
  ["a", { role: 1 }, /^role is not a parameter/],
  ["a", { chunk_tokens: 0.5 }, /^chunk_tokens must be an integer/],
  ["a", { signal: new AbortController() }, /^signal must be an AbortSignal/],
];
for (const [input, options, message] of REFUSED) {
  test(`a stream refuses at once with ${message}`, () =>
    assert.throws(() => bundle.stream(input as string, options), { name: "InputError", message }));
}

test("a chat refuses a text, and the options of a stream", async () => {
  await assert.rejects(bundle.chat("Hello" as never), /messages must be an array/);
  for (const options of [{ chunk_tokens: 1 }, { signal: AbortSignal.abort() }] as StreamOptions[]) {
    await assert.rejects(
      bundle.chat([HELLO], options),
      /(chunk_tokens|signal) is only for a stream/,
    );
  }
});

test("a bundle of the first release names the flags that it lacks", () => {
  const lacks = (flags: string) => ({ name: "BundleError", message: RegExp(`--with ${flags}$`) });
  assert.throws(() => released.stream("a"), lacks("stream"));
  assert.throws(() => released.stream([HELLO]), lacks("stream,messages"));
  assert.throws(() => released.conversation(), lacks("messages"));
});
