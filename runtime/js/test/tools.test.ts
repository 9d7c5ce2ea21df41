/** What the shared cases of tools leave out: JavaScript's own values, and the wrapper's refusals. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { type Message, readGrammar, type StreamOptions } from "../src/index.js";
import { toResponse, toToolCall } from "../src/tools.js";
import { open, recordCalls } from "./calls.js";
import { CASES, toolCasesOf } from "./expected.js";

const [bundle, plain] = await Promise.all([open("tools"), open("messages-only")]);
const tools = toolCasesOf("tools.onnx")[0]?.parameters.tools;
const tool_grammar = await readGrammar(join(CASES, "tools.grammar"));
const HI: Message = { role: "user", content: "Hi" };
const BRIEF = { tools, tool_choice: "none", max_new_tokens: 1 };

function withCall(called: unknown, result = {}, content: unknown = null): Message[] {
  const turn = { role: "assistant", content, tool_calls: [{ id: "a", function: called }] };
  return [HI, turn, { role: "tool", content: "", ...result }] as Message[];
}

test("the model reads back a long integer as it wrote it", async (t) => {
  const json = '{"id": 9007199254740993}';
  const tool_calls = [toToolCall(`{"name": "find", "arguments": ${json}}`)];
  assert.equal(tool_calls[0]?.arguments_json, json);
  const { message } = toResponse({ ...(await bundle.respond([HI], BRIEF)), tool_calls });
  const calls = recordCalls(t);
  await bundle.respond([HI, message, { role: "tool", content: "" }], BRIEF);
  const fed = new TextDecoder().decode(calls[0]?.feeds.text_utf8?.data as Uint8Array);
  assert(fed.includes(json));
});

test("arguments may be an object or its JSON, and a call needs no text", async () => {
  const read = async (given: unknown, content: unknown) =>
    (await bundle.respond(withCall({ name: "find", arguments: given }, {}, content), BRIEF))
      .input_ids;
  assert.deepEqual(await read('{ "text":"\\u00e9" }', null), await read({ text: "é" }, ""));
});

test("a turn's tools replace the conversation's, and their grammar", async () => {
  const talk = bundle.conversation({ tools, tool_grammar });
  const other = { tools: [{ name: "other" }], tool_choice: "other", max_new_tokens: 2 };
  await assert.rejects(talk.respond("Hi", other), /before a call of a tool was whole/);
  await assert.rejects(talk.respond("Hi", { ...other, tool_grammar }), /a call of each tool/);
});

test("a conversation keeps its own copy of new messages", async () => {
  const [talk, question] = [bundle.conversation(BRIEF), { ...HI }];
  const answering = talk.respond([question]);
  question.content = "Changed";
  const { message } = await answering;
  assert.deepEqual(talk.messages, [HI, message]);
});

test("a method that returns only text refuses tools", async () => {
  const [talk, lost] = [bundle.conversation(BRIEF), /would lose the calls: call respond/];
  await assert.rejects(bundle.chat([HI], BRIEF), lost);
  await assert.rejects(talk.send("Hi"), lost);
  await assert.rejects(bundle.generate("Hi", BRIEF), /role/);
  assert.equal(await talk.send("Hi", { tools: [] }), talk.messages[1]?.content);
});

test("a bundle without tools responds with text, and names the flag", async () => {
  const { content, tool_calls, reasoning } = await plain.respond([HI], { max_new_tokens: 3 });
  const text = await plain.chat([HI], { max_new_tokens: 3 });
  assert.deepEqual([content, tool_calls, reasoning], [text, [], ""]);
  await assert.rejects(plain.respond([HI], { tools }), /--with tools$/);
  await assert.rejects(plain.respond(withCall({ name: "a", arguments: {} })), /--with tools$/);
});

const now = (given: unknown) => ({ name: "now", arguments: given });
const BAD_ARGUMENTS: [RegExp, Message[], object?][] = [
  [/^tools must be an array/, [HI], { tools: tools?.[0] }],
  [/^tools\[0\] must be an object/, [HI], { tools: [open] }],
  [/^tools\[0\] must hold only JSON values: "run" is/, [HI], { tools: [{ name: "a", run: open }] }],
  [/^each tool must have a name/, [HI], { tools: [{}] }],
  [/^tool_choice must be a string/, [HI], { tool_choice: { type: "function" } }],
  [/^tool_grammar must be .* --tools`/, [HI], { tool_grammar: "tools.grammar" }],
  [/^signal is only for a stream/, [HI], { signal: AbortSignal.abort() }],
  [/has one answer/, [HI], { num_return_sequences: 2 }],
  [/^messages\[0\] has tool_calls/, [{ ...HI, tool_calls: [] }]],
  [/^messages\[1\]\.tool_calls\[0\] must be an object with a name/, withCall({})],
  [/must be an object, or the JSON of one/, withCall(now('{}, "name": "find"'))],
  [/must be an object, or the JSON of one/, withCall(now(undefined))],
  [/must hold only JSON values: "a" is none/, withCall(now({ a: Number.NaN }))],
  [/^no call has the tool_call_id "b"/, withCall(now({}), { tool_call_id: "b" })],
];

test("a bad argument is named", async () => {
  for (const [message, messages, options] of BAD_ARGUMENTS) {
    const responding = bundle.respond(messages, { tools, ...options } as StreamOptions);
    await assert.rejects(responding, { name: "InputError", message });
  }
});
