/** What it takes to hear an `AbortSignal` between two calls of the graph. */

import { InputError } from "./errors.js";
import { shown } from "./feeds.js";
import { builtin } from "./files.js";

const immediately = builtin?.("timers").setImmediate;
/** Outside Node, one message ends each wait. Making a channel for each would take far longer. */
let channel: MessageChannel | undefined;
const waiting: (() => void)[] = [];
/** A turn of a browser's event loop takes about a millisecond, so it gets one only this often. */
const MILLISECONDS_BETWEEN_TURNS = 30;
let lastTurn = 0;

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
  return new Promise((resolve) => {
    if (immediately) {
      immediately(resolve);
    } else if (performance.now() - lastTurn < MILLISECONDS_BETWEEN_TURNS) {
      resolve();
    } else {
      channel ??= new MessageChannel();
      channel.port1.onmessage ??= endWait;
      waiting.push(resolve);
      channel.port2.postMessage(null);
    }
  });
}

function endWait(): void {
  lastTurn = performance.now();
  waiting.shift()?.();
}
