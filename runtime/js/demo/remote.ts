import type { Call, CallResult, Opened, Reply, Request } from "./worker.js";

type OnPiece = (piece: string) => void;

/** A bundle in a worker. ONNX Runtime cannot be interrupted, so `end` stops the whole worker. */
export class Remote {
  readonly opened: Promise<Opened>;
  readonly #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  readonly #ended = new AbortController();
  #isOpen = false;
  #isStreaming = false;

  constructor(readonly files: File[]) {
    this.opened = this.#ask(files);
    this.opened.then(
      () => {
        this.#isOpen = true;
      },
      () => this.#worker.terminate(),
    );
  }

  /** Whether the bundle has loaded. A call that is made before then waits. */
  get isOpen(): boolean {
    return this.#isOpen;
  }

  /** Whether pieces of an answer are coming. The worker then pauses often, and can hear `stop`. */
  get isStreaming(): boolean {
    return this.#isStreaming;
  }

  async run(call: Call, onPiece: OnPiece): Promise<CallResult> {
    await this.opened;
    return this.#ask(call, onPiece);
  }

  /** Makes a streaming call fail with an `AbortError`. The bundle stays loaded. */
  stop(): void {
    this.#worker.postMessage("stop" satisfies Request);
  }

  /** Stops the worker. Calls that are still pending fail with an `AbortError`. */
  end(): void {
    this.#worker.terminate();
    this.#ended.abort();
  }

  #ask<T>(request: Request, onPiece?: OnPiece): Promise<T> {
    const { signal } = this.#ended;
    return new Promise((resolve, reject) => {
      signal.onabort = () => reject(signal.reason);
      this.#worker.onerror = () => reject(new Error("the worker failed: reload the page"));
      this.#worker.onmessage = ({ data }: MessageEvent<Reply<T>>) => {
        this.#isStreaming = "piece" in data;
        if ("piece" in data) onPiece?.(data.piece);
        else if ("value" in data) resolve(data.value);
        else reject(Object.assign(new Error(data.error), { name: data.name }));
      };
      this.#worker.postMessage(request);
    });
  }
}
