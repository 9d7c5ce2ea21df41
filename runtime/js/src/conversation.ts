import type { Feeds } from "./feeds.js";
import { overDefaults } from "./grammar.js";
import { checkedList, checkedText, toPrompt } from "./messages.js";
import { type Reply, type Request, replyInPieces, toRequest, wholeReply } from "./reply.js";
import type { Runner } from "./runner.js";
import { isUsable } from "./state.js";
import { TextStream } from "./text-stream.js";
import type { ChatResponse } from "./tool-types.js";
import { refuseTools, toResponse } from "./tools.js";
import type { ConversationOptions, Message, Result, StreamOptions } from "./types.js";

/** New messages that await their answer. */
interface Turn extends Request {
  messages: Message[];
}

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
    refuseTools({ tools: options.tools ?? this.#defaults.tools }, "send");
    return (await this.respond(checkedText("text", text), options)).content;
  }

  /**
   * As `send`, but returns the whole turn, with any calls of tools. In place of the user's text it
   * takes an array of messages, such as the results of those calls.
   */
  async respond(
    input: string | readonly Message[],
    options: StreamOptions = {},
  ): Promise<ChatResponse> {
    const turn = this.#begin(input, options);
    const streams = this.#runner.metadata.features.includes("stream");
    // Pauses cost time, so there are none unless the caller may abort or has asked for them.
    const pauses = (options.signal ?? this.#defaults.signal) || turn.parameters.chunk_tokens;
    const state = streams ? this.#usableState() : undefined;
    const reply = await (state && pauses
      ? returnValue(replyInPieces(this.#runner, turn, state))
      : wholeReply(this.#runner, turn, state));
    this.#commit(turn, reply);
    return toResponse(reply.result);
  }

  /** As `respond`, but in pieces. The turn ends when the stream does. */
  stream(input: string | readonly Message[], options: StreamOptions = {}): TextStream {
    this.#runner.require("generate", "stream");
    const turn = this.#begin(input, options);
    return new TextStream(turn, (request) => this.#pieces({ ...turn, ...request }));
  }

  async *#pieces(turn: Turn): AsyncGenerator<string, Reply, undefined> {
    const reply = yield* replyInPieces(this.#runner, turn, this.#usableState());
    this.#commit(turn, reply);
    return reply;
  }

  /** The arguments are checked first, so that a turn which is refused does not end another. */
  #begin(input: string | readonly Message[], options: StreamOptions): Turn {
    const given = Array.isArray(input)
      ? input
      : [{ role: "user", content: checkedText("text", input) }];
    const prompt = toPrompt(this.#runner, [...checkedList(this.messages), ...given]);
    const messages = JSON.parse(JSON.stringify(given)); // The caller may change them meanwhile.
    const request = toRequest(this.#runner, prompt, overDefaults(this.#defaults, options));

    const [turn, history] = [++this.#turnsBegun, JSON.stringify(this.messages)];
    const throwIfAborted = () => {
      request.throwIfAborted();
      if (turn !== this.#turnsBegun) throw aborted("a later one has begun");
      if (history !== JSON.stringify(this.messages)) throw aborted("the messages were changed");
    };
    return { ...request, throwIfAborted, messages };
  }

  #commit(turn: Turn, { result, state }: Reply): void {
    turn.throwIfAborted();
    this.messages.push(...turn.messages, toResponse(result).message);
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
