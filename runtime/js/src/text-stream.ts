import { IncompleteAnswerError } from "./errors.js";
import type { Reply, Request } from "./reply.js";
import type { ChatResponse } from "./tool-types.js";
import { toResponse } from "./tools.js";
import type { Result } from "./types.js";

type ReplyInPieces = (request: Request) => AsyncGenerator<string, Reply, undefined>;

/**
 * The pieces of one answer, to be read once with `for await`. None is empty.
 * The model works only while the next piece is awaited, so leaving the loop stops it.
 */
export class TextStream implements AsyncIterableIterator<string> {
  readonly #pieces: AsyncGenerator<string, void, undefined>;
  readonly #closer = new AbortController();
  #result: Result | undefined;

  /** Streams come from `Bundle.stream` and `Conversation.stream`. */
  constructor(request: Request, reply: ReplyInPieces) {
    this.#pieces = this.#keepingResult(request, reply);
  }

  /** The answer, once the stream has been read to its end. Until then it is undefined. */
  get result(): Result | undefined {
    return this.#result;
  }

  /** As `result`, with the reasoning and the calls of tools, which are in no piece. */
  get response(): ChatResponse | undefined {
    return this.#result && toResponse(this.#result);
  }

  next(): Promise<IteratorResult<string, void>> {
    return this.#pieces.next();
  }

  /** Closes the stream. A loop that is waiting for a piece ends with the running call of the graph. */
  return(): Promise<IteratorResult<string, void>> {
    this.#closer.abort();
    return this.#pieces.return();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async *#keepingResult(request: Request, reply: ReplyInPieces) {
    const closed = this.#closer.signal;
    const throwIfAborted = () => {
      closed.throwIfAborted();
      request.throwIfAborted();
    };
    try {
      this.#result = (yield* reply({ ...request, throwIfAborted })).result;
    } catch (error) {
      if (error instanceof IncompleteAnswerError) this.#result = error.results[0]?.[0];
      if (!closed.aborted || error !== closed.reason) throw error;
    }
  }
}
