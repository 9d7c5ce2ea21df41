import type { Feeds, Values } from "./feeds.js";
import { isPaused, type Outputs } from "./outputs.js";
import type { Runner } from "./runner.js";
import { nextTask } from "./signals.js";
import { seconds, toSegments, toTranscript } from "./speech-outputs.js";
import type { Segment, Transcript } from "./speech-types.js";

/**
 * The segments of a recording, to be read once with `for await`.
 * The model works only while the next segment is awaited, so leaving the loop stops it.
 */
export class SegmentStream implements AsyncIterableIterator<Segment> {
  readonly #segments: AsyncGenerator<Segment, void, undefined>;
  readonly #calls: Outputs[] = [];
  #result: Transcript | undefined;

  /** Streams come from `Bundle.transcribeStream`. `values` reads the audio. */
  constructor(runner: Runner, values: () => Promise<Values>, signal: AbortSignal | undefined) {
    this.#segments = this.#hear(runner, values, signal);
  }

  /** The seconds of the recording that the model has gone through. */
  get position(): number {
    const last = this.#calls.at(-1);
    return last ? seconds(last, "position") : 0;
  }

  /** The length of the recording, in seconds. It is known from the first segment on. */
  get duration(): number | undefined {
    const [first] = this.#calls;
    return first && seconds(first, "duration");
  }

  /** The whole transcript, once the stream has been read to its end. Until then it is undefined. */
  get result(): Transcript | undefined {
    return this.#result;
  }

  next(): Promise<IteratorResult<Segment, void>> {
    return this.#segments.next();
  }

  return(): Promise<IteratorResult<Segment, void>> {
    return this.#segments.return();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** Each call is queued by itself, so a stream that nobody reads holds up no other call. */
  async *#hear(runner: Runner, values: () => Promise<Values>, signal: AbortSignal | undefined) {
    const given = { chunk_windows: 1, ...(await values()) };
    for (let state: Feeds | undefined = {}; state; ) {
      signal?.throwIfAborted();
      const outputs: Outputs = await runner.queue((run) => run(given, state));
      await nextTask();
      signal?.throwIfAborted();
      this.#calls.push(outputs);
      yield* toSegments(outputs);
      state = isPaused(outputs) ? runner.nextState(outputs) : undefined;
    }
    this.#result = toTranscript(this.#calls);
  }
}
