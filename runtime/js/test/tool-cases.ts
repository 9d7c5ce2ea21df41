/**
 * Runs the cases of tools and reasoning that every wrapper must pass. Node and the browser both load
 * this. tests/support/cases/tool_cases.py explains their format.
 */

import {
  Bundle,
  type ChatResponse,
  type Conversation,
  IncompleteAnswerError,
  InputError,
  type Message,
  type OpenOptions,
  type Runtime,
  readGrammar,
  type StreamOptions,
} from "../src/index.js";
import { piecesOf } from "./stream-cases.js";

/** A case, or one turn of a conversation. */
interface Step {
  call: "respond" | "stream" | "conversation";
  parameters: StreamOptions;
  messages?: Message[];
  turns?: Step[];
  messages_after?: object[];
  response?: object;
  pieces?: string[];
  incomplete?: string;
  error?: string;
}

export type ToolCase = Step & { name: string; bundle: string };

/** Returns the cases, each with the outcome that this wrapper gives in place of Python's. */
export async function replayed(
  ort: Runtime,
  source: string,
  cases: ToolCase[],
  options?: OpenOptions,
): Promise<Step[]> {
  const bundle = await Bundle.open(ort, source, options);
  const folder = source.replace(/[^/]*$/, "");
  const found = await Promise.all(cases.map((each) => replay(bundle, each, folder)));
  await bundle.release();
  return found;
}

async function replay(target: Bundle | Conversation, step: Step, folder: string): Promise<Step> {
  const { turns, messages_after, response, pieces, incomplete, error, ...given } = step;
  try {
    return { ...given, ...(await outcome(target, step, folder)) };
  } catch (thrown) {
    if (thrown instanceof InputError) return { ...given, error: thrown.message };
    if (!(thrown instanceof IncompleteAnswerError)) throw thrown;
    // Python quotes a stop string in its own way.
    return { ...given, incomplete: thrown.message.replaceAll('"', "'") };
  }
}

async function outcome(target: Bundle | Conversation, step: Step, folder: string): Promise<object> {
  const [{ call, messages = [] }, options] = [step, { ...step.parameters }];
  for (const name of ["grammar", "tool_grammar"] as const) {
    const file: unknown = options[name];
    if (typeof file === "string") options[name] = await readGrammar(folder + file);
  }
  if (call === "respond") return { response: inPython(await target.respond(messages, options)) };
  if (call === "stream") {
    const stream = target.stream(messages, options);
    return { pieces: await piecesOf(stream), response: inPython(stream.response as ChatResponse) };
  }
  const [talk, turns] = [(target as Bundle).conversation(options), [] as Step[]];
  for (const turn of step.turns ?? []) {
    const found = await replay(talk, turn, folder);
    turns.push({ ...found, messages_after: withParsedArguments(talk.messages) });
  }
  return { turns };
}

/** Returns the fields that Python's `Response` stores. */
function inPython({ content, message, tool_calls, ...fields }: ChatResponse): object {
  const calls = tool_calls.map(({ arguments_json, ...call }) => call);
  return { ...fields, output: content, tool_calls: calls };
}

function withParsedArguments(messages: Message[]): object[] {
  const parse = (key: string, value: string) => (key === "arguments" ? JSON.parse(value) : value);
  return JSON.parse(JSON.stringify(messages), parse);
}
