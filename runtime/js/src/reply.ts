/** Gets the reply to one prompt, in one call or in pieces. */

import { InputError } from "./errors.js";
import type { Feeds, Values } from "./feeds.js";
import { throwIfIncomplete } from "./incomplete.js";
import { isPaused, toResults } from "./outputs.js";
import { FIRST_CHUNK_TOKENS, nextChunkTokens } from "./pace.js";
import type { Runner } from "./runner.js";
import { checkSignal, nextTask } from "./signals.js";
import { CONVERSATION, TEXT, warnIfTruncated } from "./truncation.js";
import type { Result, StreamOptions } from "./types.js";

/** What a reply is made from. */
export interface Request {
  /** The values of `text`, and of `role` if the prompt is a conversation. */
  prompt: Values;
  parameters: Values;
  /** Throws if the reply is no longer wanted. */
  throwIfAborted(): void;
}

export interface Reply {
  result: Result;
  state: Feeds;
}

/** Checks all that can be checked without a call of the graph. */
export function toRequest(runner: Runner, prompt: Values, options: StreamOptions): Request {
  const { signal, ...parameters } = options;
  checkSignal(signal);
  const count = parameters.num_return_sequences ?? runner.metadata.defaults.num_return_sequences;
  if (Number(count) > 1) {
    throw new InputError(
      "a stream or a conversation has one answer: set num_return_sequences to 1",
    );
  }
  runner.feeds(prompt);
  const throwIfAborted = () => signal?.throwIfAborted();
  return { prompt, parameters: runner.seeded(runner.given(parameters), 1), throwIfAborted };
}

/** Gets the reply in one call. With no `state` given, none is fetched. */
export async function wholeReply(runner: Runner, request: Request, state?: Feeds): Promise<Reply> {
  const { outputs, result } = await call(runner, request, request.prompt, state);
  throwIfIncomplete(runner.metadata, request.parameters, [[result]]);
  return { result, state: runner.nextState(outputs) };
}

/** Yields the pieces of the reply that are not empty, and then returns the whole of it. */
export async function* replyInPieces(
  runner: Runner,
  request: Request,
  state: Feeds,
): AsyncGenerator<string, Reply, undefined> {
  let values: Values = { ...request.prompt, chunk_tokens: FIRST_CHUNK_TOKENS };
  let [output, reasoning] = ["", ""];
  const output_ids: number[] = [];
  for (;;) {
    const { outputs, result: piece, milliseconds } = await call(runner, request, values, state);
    state = runner.nextState(outputs);
    output += piece.output;
    reasoning += piece.reasoning ?? "";
    for (const id of piece.output_ids) output_ids.push(id);
    if (piece.output) yield piece.output;
    if (!isPaused(outputs)) {
      request.throwIfAborted();
      const result = { ...piece, output, output_ids, ...(reasoning && { reasoning }) };
      throwIfIncomplete(runner.metadata, request.parameters, [[result]]);
      return { result, state };
    }
    const tokens = piece.output_ids.length;
    values = { chunk_tokens: nextChunkTokens(tokens, piece.input_ids.length, milliseconds) };
  }
}

/** Each call is queued by itself, so a stream that nobody reads holds up no other call. */
async function call(runner: Runner, request: Request, values: Values, state?: Feeds) {
  const { outputs, milliseconds } = await runner.queue(async (run) => {
    request.throwIfAborted();
    const started = performance.now();
    // The parameters come last, so that the caller's `chunk_tokens` overrides ours.
    const outputs = await run({ ...values, ...request.parameters }, state);
    return { outputs, milliseconds: performance.now() - started };
  });
  await nextTask();
  request.throwIfAborted();
  const result = toResults(outputs)[0]?.[0] as Result;
  if ("text" in values) warnIfTruncated([result.truncated], "role" in values ? CONVERSATION : TEXT);
  return { outputs, result, milliseconds };
}
