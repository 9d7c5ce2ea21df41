/** Checks messages, and converts them to the values of the inputs `text` and `role`. */

import { InputError } from "./errors.js";
import { shown, type Values } from "./feeds.js";
import type { Runner } from "./runner.js";
import { callRows } from "./tools.js";
import type { Message } from "./types.js";

/** The index of a role is its number in the graph. Each call of a tool has a row of its own. */
const ROLES = ["system", "user", "assistant", "tool"];
const [RESULT, CALL] = [ROLES.indexOf("tool"), ROLES.length];

/** The keys that a message of each role may have beside `role` and `content`. */
const TOOL_KEYS: Record<string, string[]> = {
  assistant: ["tool_calls"],
  tool: ["tool_call_id", "name"],
};

type Row = [role: number, text: string];

export function toPrompt(runner: Runner, messages: readonly Message[]): Values {
  if (!checkedList(messages).length) {
    throw new InputError("there are no messages: give at least one of the user's");
  }
  const rowsOfEach = Array.from(messages, (each, index) =>
    toRows(each, `messages[${index}]`, messages[index - 1]),
  );
  const rows = withResultsInOrder(messages).flatMap((index) => rowsOfEach[index] as Row[]);
  if (rows.some(([role]) => role >= RESULT)) runner.require("generate", "tools");
  return { text: rows.map(([, text]) => text), role: rows.map(([role]) => role) };
}

export function checkedList(messages: readonly Message[]): readonly Message[] {
  if (Array.isArray(messages)) return messages;
  throw new InputError(`messages must be an array of { role, content }, not ${shown(messages)}`);
}

export function checkedText(name: string, text: unknown): string {
  if (typeof text === "string") return text;
  throw new InputError(`${name} must be a string, not ${shown(text)}`);
}

function toRows(message: Message, name: string, previous: Message | undefined): Row[] {
  if (typeof message !== "object" || message === null) {
    throw new InputError(`${name} must be { role, content }, not ${shown(message)}`);
  }
  if (!ROLES.includes(message.role)) {
    const roles = "system, user, assistant or tool";
    throw new InputError(`${name}.role must be ${roles}, not ${shown(message.role)}`);
  }
  const keys = ["role", "content", ...(TOOL_KEYS[message.role] ?? [])];
  const other = Object.keys(message).find((key) => !keys.includes(key));
  if (other !== undefined) {
    const cure = `give ${keys.join(" and ")}`;
    throw new InputError(`${name} has ${other}, which a bundle cannot read: ${cure}`);
  }
  const calls = callRows(message, name).map((call): Row => [CALL, call]);
  if (calls.length && (message.content ?? "") === "") {
    // With no row of their own message, calls would join the assistant's message before them.
    return previous?.role === "assistant" ? [[ROLES.indexOf("assistant"), ""], ...calls] : calls;
  }
  return [[ROLES.indexOf(message.role), checkedText(`${name}.content`, message.content)], ...calls];
}

/**
 * Returns the indices of the messages, with results that have ids in the order of their calls. The
 * graph has no ids, and pairs the results with the calls by their order.
 */
function withResultsInOrder(messages: readonly Message[]): number[] {
  const turns: { message: Message; index: number }[][] = []; // Each has a message and its results.
  for (const [index, message] of messages.entries()) {
    if (message.role !== "tool" || !turns.length) turns.push([]);
    turns.at(-1)?.push({ message, index });
  }
  return turns.flatMap((turn) => {
    const results = turn.splice(1);
    const calls = turn[0]?.message.tool_calls ?? [];
    const ids = calls.map(({ id }) => id);
    if (ids.some(Boolean) && results.some(({ message }) => message.tool_call_id)) {
      const places = new Map(results.map((each) => [each, placeOf(each.message, ids)]));
      results.sort((one, other) => Number(places.get(one)) - Number(places.get(other)));
    }
    if (results.length === calls.length) {
      for (const [at, { message }] of results.entries()) checkPair(calls[at], message);
    }
    return [...turn, ...results].map(({ index }) => index);
  });
}

function checkPair(call: unknown, { tool_call_id, name }: Message): void {
  const { id, ...rest } = call as { id?: string; name?: string; function?: { name: string } };
  if (id && tool_call_id && id !== tool_call_id) {
    throw new InputError("two results have one tool_call_id: give each that of its call");
  }
  if (name != null && name !== (rest.function ?? rest).name) {
    const cure = "put the results in the order of their calls";
    throw new InputError(`a result has the name of another tool than its call: ${cure}`);
  }
}

function placeOf({ tool_call_id }: Message, ids: unknown[]): number {
  if (ids.includes(tool_call_id)) return ids.indexOf(tool_call_id);
  const cure = "give each result the id of a call in the assistant's message before it";
  throw new InputError(`no call has the tool_call_id ${shown(tool_call_id)}: ${cure}`);
}
