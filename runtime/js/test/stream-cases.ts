/**
 * Runs the cases of streams and conversations that every wrapper must pass. Node and the browser
 * both load this. tests/support/cases/stream_cases.py explains their format.
 */

import {
  Bundle,
  type Classification,
  type Conversation,
  type Message,
  OnnxbakeError,
  type OpenOptions,
  type Result,
  type Runtime,
  readGrammar,
  type StreamOptions,
  type TextStream,
} from "../src/index.js";

/** A case, or one turn of a conversation. */
interface Step {
  call:
    | "generate"
    | "chat"
    | "stream"
    | "conversation"
    | "send"
    | "abandon"
    | "choose"
    | "count_tokens";
  parameters: StreamOptions;
  text?: string;
  messages?: Message[];
  system?: string | null;
  edit?: Message[];
  turns?: Step[];
  messages_after?: Message[];
  choices?: string[];
  choice?: Classification;
  count?: number;
  output?: string;
  pieces?: string[];
  result?: Result;
  error?: string;
  refusal?: string;
}

export type StreamCase = Step & { name: string; bundle: string };

/** A case names its grammar's file, which is beside its bundle. */
const GRAMMARS: Record<string, Int32Array> = {};

function optionsOf({ parameters }: Step): StreamOptions {
  const name: unknown = parameters.grammar;
  return typeof name === "string" ? { ...parameters, grammar: GRAMMARS[name] } : parameters;
}

/** Returns the cases, each with the outcome that this wrapper gives in place of Python's. */
export async function replayed(
  ort: Runtime,
  source: string,
  cases: StreamCase[],
  options?: OpenOptions,
): Promise<Step[]> {
  const bundle = await Bundle.open(ort, source, options);
  for (const { parameters } of cases.flatMap((each) => [each, ...(each.turns ?? [])])) {
    const name: unknown = parameters.grammar;
    if (typeof name === "string")
      GRAMMARS[name] = await readGrammar(source.replace(/[^/]*$/, name));
  }
  // The cases overlap, so that a state which leaks from one stream into another would show.
  const found = await Promise.all(cases.map((each) => replay(each, () => ofBundle(bundle, each))));
  await bundle.release();
  return found;
}

export async function piecesOf(stream: TextStream): Promise<string[]> {
  const pieces = [];
  for await (const piece of stream) pieces.push(piece);
  return pieces;
}

/** A refusal counts only if `begin` throws it at once, unless the method returns a promise. */
async function replay(step: Step, begin: () => Promise<Partial<Step>>): Promise<Step> {
  const { choice, count, output, pieces, result, error, refusal, turns, messages_after, ...given } =
    step;
  let isEarly = true;
  try {
    const outcome = begin();
    isEarly = step.call !== "stream";
    return { ...given, ...(await outcome) };
  } catch (thrown) {
    const message = thrown instanceof OnnxbakeError ? thrown.message : String(thrown);
    const isRefused = refusal && isEarly && message.includes(refusal);
    return {
      ...given,
      ...(turns && { turns: [] }),
      ...(isRefused ? { refusal } : { error: message }),
    };
  }
}

function ofBundle(bundle: Bundle, step: Step): Promise<Partial<Step>> {
  const { call, text = "", messages, system, turns = [] } = step;
  const parameters = optionsOf(step);
  if (call === "stream") return ofStream(bundle.stream(messages ?? text, parameters), step);
  if (call === "choose") {
    const choice = bundle.choose(messages ?? text, step.choices ?? [], parameters);
    return choice.then((choice) => ({ choice }));
  }
  if (call === "count_tokens") {
    return bundle.countTokens(messages ?? text, parameters).then((count) => ({ count }));
  }
  if (call === "conversation") {
    return ofTurns(bundle.conversation({ ...parameters, system: system ?? undefined }), turns);
  }
  const output = messages ? bundle.chat(messages, parameters) : bundle.generate(text, parameters);
  return output.then((output) => ({ output }));
}

async function ofTurns(talk: Conversation, expected: Step[]): Promise<Partial<Step>> {
  const turns = [];
  for (const turn of expected) {
    if (turn.edit) talk.messages = [...turn.edit];
    const found = await replay(turn, () => ofTurn(talk, turn));
    turns.push({ ...found, messages_after: [...talk.messages] });
  }
  return { turns };
}

function ofTurn(talk: Conversation, turn: Step): Promise<Partial<Step>> {
  const { call, text = "" } = turn;
  const parameters = optionsOf(turn);
  if (call === "send") return talk.send(text, parameters).then((output) => ({ output }));
  return ofStream(talk.stream(text, parameters), turn);
}

async function ofStream(stream: TextStream, { call, parameters }: Step): Promise<Partial<Step>> {
  if (call === "abandon") {
    for await (const _ of stream) break;
    return {};
  }
  const pieces = await piecesOf(stream);
  const outcome = { output: pieces.join(""), result: stream.result };
  return "chunk_tokens" in parameters ? { ...outcome, pieces } : outcome;
}
