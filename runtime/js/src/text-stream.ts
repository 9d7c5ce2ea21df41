import type { Reply } from "./reply.js";
import type { Result } from "./types.js";

/**
 * The pieces of one answer, to be read once with `for await`. None is empty.
 * The model works only while the next piece is awaited, so leaving the loop stops it.
 */
export class TextStream implements AsyncIterableIterator<string> {
  readonly #pieces: AsyncGenerator<string, void, undefined>;
  #result: Result | undefined;

  /** Streams come from `Bundle.stream` and `Conversation.stream`. */
  constructor(pieces: AsyncGenerator<string, Reply, undefined>) {
    this.#pieces = this.#keepingResult(pieces);
  }

  /** The whole answer, once the stream has been read to its end. Until then it is undefined. */
  get result(): Result | undefined {
    return this.#result;
  }

  next(): Promise<IteratorResult<string, void>> {
    return this.#pieces.next();
  }

  return(): Promise<IteratorResult<string, void>> {
    return this.#pieces.return();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async *#keepingResult(pieces: AsyncGenerator<string, Reply, undefined>) {
    this.#result = (yield* pieces).result;
  }
}
