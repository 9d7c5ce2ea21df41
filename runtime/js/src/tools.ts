/** Converts tools and calls to the JSON that the graph reads, and reads the calls that it returns. */

import { InputError, oneLine } from "./errors.js";
import { shown, type Values } from "./feeds.js";
import type { ChatResponse, ToolCall } from "./tool-types.js";
import type { Message, Result } from "./types.js";

export const TOOL_OPTIONS = ["tools", "tool_choice", "parallel_tool_calls", "tool_grammar"];

const TOOL_EXAMPLE = '{ type: "function", function: { name: "add", parameters: {...} } }';
const CALL_EXAMPLE = '{ type: "function", function: { name: "add", arguments: { a: 1 } } }';

/** Returns the rows of the input `tools`. The graph checks their names. */
export function toolRows(tools: unknown): string[] {
  if (!Array.isArray(tools)) {
    throw new InputError(`tools must be an array such as [${TOOL_EXAMPLE}], not ${shown(tools)}`);
  }
  return Array.from(tools, (tool, index) => {
    if (isObject(tool)) return asJson(`tools[${index}]`, tool);
    throw new InputError(`tools[${index}] must be an object such as ${TOOL_EXAMPLE}`);
  });
}

/** Returns the row of each of the message's calls. Errors call the message `name`. */
export function callRows({ tool_calls }: Message, name: string): string[] {
  const calls: unknown = tool_calls ?? [];
  if (!Array.isArray(calls)) {
    throw new InputError(`${name}.tool_calls must be an array such as [${CALL_EXAMPLE}]`);
  }
  return Array.from(calls, (call, index) => callRow(call, `${name}.tool_calls[${index}]`));
}

/** Throws if the model may call a tool, since `method` returns only its text. */
export function refuseTools({ tools }: Values, method: string): void {
  if (Array.isArray(tools) && tools.length) {
    throw new InputError(`${method} returns only text, and would lose the calls: call respond`);
  }
}

/** Reads a row of `tool_calls_utf8`. The graph always spells it alike, and no name has a brace. */
export function toToolCall(row: string): ToolCall {
  return { ...JSON.parse(row), arguments_json: row.slice(row.indexOf("{", 1), -1) };
}

export function toResponse(result: Result): ChatResponse {
  const { output: content, reasoning = "", tool_calls = [] } = result;
  const message: Message = { role: "assistant", content };
  if (tool_calls.length) {
    message.tool_calls = tool_calls.map(({ name, arguments_json }) => ({
      type: "function",
      function: { name, arguments: arguments_json },
    }));
  }
  return { ...result, content, reasoning, tool_calls, message };
}

function callRow(call: unknown, name: string): string {
  const called = isObject(call) ? (call.function ?? call) : undefined;
  if (!isObject(called) || typeof called.name !== "string") {
    throw new InputError(`${name} must be an object with a name, such as ${CALL_EXAMPLE}`);
  }
  const [given, what] = [called.arguments, `the arguments of ${name}`];
  const json = typeof given === "string" ? given || "{}" : asJson(what, given);
  if (!isJsonObject(json)) throw new InputError(`${what} must be an object, or the JSON of one`);
  return `{"name": ${JSON.stringify(called.name)}, "arguments": ${json}}`;
}

/** `JSON.stringify` by itself would write `null` or `{}` for some values, and leave others out. */
function asJson(name: string, value: unknown): string {
  const checked = (key: string, item: unknown) => {
    const isLost =
      typeof item === "number"
        ? !Number.isFinite(item)
        : typeof item === "function" || item instanceof Map || item instanceof Set;
    if (isLost) throw new TypeError(`${shown(key)} is none`);
    return item;
  };
  try {
    return JSON.stringify(value, checked);
  } catch (cause) {
    throw new InputError(`${name} must hold only JSON values: ${oneLine(cause)}`, { cause });
  }
}

function isJsonObject(json: string): boolean {
  try {
    return isObject(JSON.parse(json));
  } catch {
    return false;
  }
}

function isObject(value: unknown): value is Values {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
