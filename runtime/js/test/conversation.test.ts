/** What the shared cases cannot show of a conversation: its state, and turns that do not end. */

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Conversation, TextStream } from "../src/index.js";
import { followsOn, open, recordCalls } from "./calls.js";
import { piecesOf } from "./stream-cases.js";

const [bundle, plain] = await Promise.all([open("chat-portable"), open("messages-only")]);
const EIGHT = { min_new_tokens: 8, max_new_tokens: 8 };
const ABORTED = { name: "AbortError" };

const asked = ({ messages }: Conversation) =>
  messages.filter(({ role }) => role === "user").map(({ content }) => content);

/** Returns a stream that has given its only piece, and has not yet been asked for another. */
async function nearlyEnded(talk: Conversation, signal?: AbortSignal): Promise<TextStream> {
  const stream = talk.stream("unfinished", { chunk_tokens: 100, signal });
  assert.equal((await stream.next()).done, false);
  return stream;
}

test("a turn gets the state of the last one that ended", async (t) => {
  const [calls, talk] = [recordCalls(t), bundle.conversation(EIGHT)];
  await talk.send("one");
  await piecesOf(talk.stream("two", { chunk_tokens: 100 }));
  await (await nearlyEnded(talk)).return();
  const answer = await talk.send("three");
  assert(followsOn(calls[0], calls[1]) && followsOn(calls[1], calls[3]));
  assert.deepEqual(asked(talk), ["one", "two", "three"]);
  assert.deepEqual([talk.lastResult?.output, talk.lastResult?.finish_reason], [answer, "length"]);
});

test("an option that is undefined keeps the conversation's default", async () => {
  const talk = bundle.conversation(EIGHT);
  await talk.send("a", { max_new_tokens: undefined });
  assert.equal(talk.lastResult?.output_ids.length, 8);
});

test("an abort after the last piece still undoes the turn", async () => {
  const [talk, stopper] = [bundle.conversation(EIGHT), new AbortController()];
  const stream = await nearlyEnded(talk, stopper.signal);
  stopper.abort();
  await assert.rejects(stream.next(), ABORTED);
  assert.deepEqual([talk.messages, talk.lastResult], [[], undefined]);
});

test("closing a stream that another task is reading ends it, and keeps no turn", async (t) => {
  const [calls, talk] = [recordCalls(t), bundle.conversation(EIGHT)];
  const stream = talk.stream("a", { chunk_tokens: 4 });
  calls.push = (call) => {
    if (calls.length) stream.return();
    return Array.prototype.push.call(calls, call);
  };
  assert.equal((await piecesOf(stream)).length, 1);
  assert.deepEqual([calls.length, talk.messages, stream.result], [2, [], undefined]);
  await talk.send("b");
  assert.deepEqual(asked(talk), ["b"]);
});

test("a conversation goes on past 1,024 messages", async (t) => {
  t.mock.method(console, "warn", () => {}); // The model reads only the last of them.
  const talk = bundle.conversation({ ...EIGHT, max_input_length: 64 });
  talk.messages = Array.from({ length: 1024 }, (_, at) => ({
    role: at % 2 ? "assistant" : "user",
    content: "a",
  }));
  await talk.send("a");
  assert.equal(talk.messages.length, 1026);
});

for (const [name, each] of Object.entries({ "that streams": bundle, "that does not": plain })) {
  test(`send can be aborted after its first call, on a bundle ${name}`, async (t) => {
    const [calls, talk, stopper] = [
      recordCalls(t),
      each.conversation(EIGHT),
      new AbortController(),
    ];
    calls.push = (call) => {
      stopper.abort();
      return Array.prototype.push.call(calls, call);
    };
    await assert.rejects(talk.send("a", { signal: stopper.signal }), ABORTED);
    const tokens = calls.map(({ outputs }) => outputs.output_ids?.size);
    assert.deepEqual([tokens, talk.messages], [[each === bundle ? 1 : 8], []]);
  });
}

test("a later turn aborts the earlier ones, whether they have begun to answer or not", async () => {
  const talk = bundle.conversation(EIGHT);
  const [read, unread] = [await nearlyEnded(talk), talk.stream("unread")];
  const sent = assert.rejects(talk.send("sent"), ABORTED);
  await talk.send("latest");
  await sent;
  talk.messages = [];
  for (const stream of [read, unread]) await assert.rejects(stream.next(), /a later one has begun/);
  assert.deepEqual(talk.messages, []);
});

test("a turn that is refused does not abort another", async () => {
  const talk = bundle.conversation(EIGHT);
  const stream = await nearlyEnded(talk);
  await assert.rejects(talk.send(["a"] as never), /text must be a string, not an object/);
  await piecesOf(stream);
  assert.deepEqual(asked(talk), ["unfinished"]);
});

test("editing a message aborts the turn that answers the old ones", async () => {
  const talk = bundle.conversation({ ...EIGHT, system: "Be brief." });
  const stream = await nearlyEnded(talk);
  for (const message of talk.messages) message.content = "Be kind.";
  await assert.rejects(stream.next(), { ...ABORTED, message: /the messages were changed/ });
  assert.deepEqual(talk.messages, [{ role: "system", content: "Be kind." }]);
});

test("bad defaults are refused at once, and bad edits at the next turn", async () => {
  assert.throws(() => bundle.conversation({ system: 1 as never }), /system must be a string/);
  assert.throws(() => bundle.conversation({ topK: 1 } as never), /topK is not a parameter/);
  assert.throws(() => bundle.conversation("Be brief." as never), /give \{ system/);
  assert.throws(() => plain.conversation({ chunk_tokens: 1 }), /--with stream$/);
  const talk = bundle.conversation();
  talk.messages.push({ role: "bot" as never, content: "" });
  await assert.rejects(talk.send("a"), /messages\[0\]\.role must be/);
});
