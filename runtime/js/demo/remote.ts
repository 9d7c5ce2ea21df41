import type { Call, CallResult, Opened } from "./worker.js";

/** A bundle in a worker. ONNX Runtime cannot be interrupted, so `end` stops the whole worker. */
export class Remote {
  readonly opened: Promise<Opened>;
  readonly #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  readonly #ended = new AbortController();

  constructor(readonly files: File[]) {
    this.opened = this.#ask(files);
    this.opened.catch(() => this.#worker.terminate());
  }

  async run(call: Call): Promise<CallResult> {
    await this.opened;
    return this.#ask(call);
  }

  /** Stops the worker. Calls that are still pending fail with an `AbortError`. */
  end(): void {
    this.#worker.terminate();
    this.#ended.abort();
  }

  #ask<T>(request: File[] | Call): Promise<T> {
    const { signal } = this.#ended;
    return new Promise((resolve, reject) => {
      signal.onabort = () => reject(signal.reason);
      this.#worker.onerror = () => reject(new Error("the worker failed: reload the page"));
      this.#worker.onmessage = ({ data }) =>
        "error" in data ? reject(new Error(data.error)) : resolve(data.value);
      this.#worker.postMessage(request);
    });
  }
}
