/** What it takes to hear an `AbortSignal` between two calls of the graph. */

import { InputError } from "./errors.js";
import { shown } from "./feeds.js";

export function checkSignal(signal: AbortSignal | undefined): void {
  if (signal != null && typeof signal.throwIfAborted !== "function") {
    throw new InputError(`signal must be an AbortSignal, not ${shown(signal)}`);
  }
}

/**
 * Lets the event loop run timers, clicks and messages, any of which may abort a signal. A call
 * into WebAssembly never does. `setTimeout` would wait a second or more in a hidden tab.
 */
export function nextTask(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}
