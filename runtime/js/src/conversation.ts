import type { Feeds } from "./feeds.js";
import { overDefaults } from "./grammar.js";
import { checkedList, checkedText, toPrompt } from "./messages.js";
import { type Reply, type Request, replyInPieces, toRequest, wholeReply } from "./reply.js";
import type { Runner } from "./runner.js";
import { isUsable } from "./state.js";
import { TextStream } from "./text-stream.js";
import type { ConversationOptions, Message, Result, StreamOptions } from "./types.js";

/**
 * A chat that keeps its messages. On a bundle baked `--with stream` it also keeps the model's
 * cache, so that a turn reads only the last answer and what is new.
 *
 * A turn changes the conversation only when it ends. One that fails, is incomplete, is aborted or
 * is abandoned leaves no trace. Beginning a turn, or changing `messages`, aborts any turn that has
 * not ended.
 */
export class Conversation {
  /** The messages so far. They may be edited or replaced: the cache is reused as far as it fits. */
  messages: Message[] = [];

  readonly #runner: Runner;
  readonly #defaults: StreamOptions;
  #state: Feeds = {};
  #lastResult: Result | undefined;
  #turnsBegun = 0;

  /** Conversations come from `Bundle.conversation`. */
  constructor(runner: Runner, { system, ...defaults }: ConversationOptions) {
    runner.require("generate", "messages");
    if (system != null)
      this.messages = [{ role: "system", content: checkedText("system", system) }];
    toRequest(runner, { text: system ?? [] }, defaults); // Bad defaults are refused at once.
    this.#runner = runner;
    this.#defaults = defaults;
  }

  /** The details of the last turn that ended, such as why its answer did. */
  get lastResult(): Result | undefined {
    return this.#lastResult;
  }

  /** Returns the answer to a message of the user. */
  async send(text: string, options: StreamOptions = {}): Promise<string> {
    const request = this.#begin(text, options);
    const streams = this.#runner.metadata.features.includes("stream");
    // Pauses cost time, so there are none unless the caller may abort or has asked for them.
    const pauses = (options.signal ?? this.#defaults.signal) || request.parameters.chunk_tokens;
    const state = streams ? this.#usableState() : undefined;
    const reply = await (state && pauses
      ? returnValue(replyInPieces(this.#runner, request, state))
      : wholeReply(this.#runner, request, state));
    this.#commit(text, request, reply);
    return reply.result.output;
  }

  /** Returns the answer to a message of the user in pieces. The turn ends when the stream does. */
  stream(text: string, options: StreamOptions = {}): TextStream {
    this.#runner.require("generate", "stream");
    return new TextStream(this.#begin(text, options), (request) => this.#pieces(text, request));
  }

  async *#pieces(text: string, request: Request): AsyncGenerator<string, Reply, undefined> {
    const reply = yield* replyInPieces(this.#runner, request, this.#usableState());
    this.#commit(text, request, reply);
    return reply;
  }

  /** The arguments are checked first, so that a turn which is refused does not end another. */
  #begin(text: string, options: StreamOptions): Request {
    const message = { role: "user", content: checkedText("text", text) } as const;
    const prompt = toPrompt([...checkedList(this.messages), message]);
    const request = toRequest(this.#runner, prompt, overDefaults(this.#defaults, options));

    const [turn, history] = [++this.#turnsBegun, JSON.stringify(this.messages)];
    const throwIfAborted = () => {
      request.throwIfAborted();
      if (turn !== this.#turnsBegun) throw aborted("a later one has begun");
      if (history !== JSON.stringify(this.messages)) throw aborted("the messages were changed");
    };
    return { ...request, throwIfAborted };
  }

  #commit(text: string, request: Request, { result, state }: Reply): void {
    request.throwIfAborted();
    this.messages.push(
      { role: "user", content: text },
      { role: "assistant", content: result.output },
    );
    this.#lastResult = result;
    this.#state = state;
  }

  #usableState(): Feeds {
    return isUsable(this.#state) ? this.#state : {};
  }
}

function aborted(reason: string): DOMException {
  return new DOMException(`this turn was aborted, because ${reason}`, "AbortError");
}

async function returnValue<T>(generator: AsyncGenerator<unknown, T, undefined>): Promise<T> {
  for (;;) {
    const step = await generator.next();
    if (step.done) return step.value;
  }
}
