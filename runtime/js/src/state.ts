/** The state that one call of a bundle baked `--with stream` hands to the next. It is opaque. */

import type { Feeds } from "./feeds.js";
import type { Outputs } from "./outputs.js";

export function isNextState(name: string): boolean {
  return name.startsWith("next_state.");
}

/** Returns the very tensors `next_state.X`, under the names `state.X`. */
export function nextState(outputs: Outputs): Feeds {
  const entries = Object.entries(outputs).filter(([name]) => isNextState(name));
  return Object.fromEntries(entries.map(([name, tensor]) => [name.slice("next_".length), tensor]));
}

/**
 * Returns whether the tensors still have their memory. With `env.wasm.proxy`, onnxruntime-web moves
 * the memory of a call's inputs to its worker, so a state can then be used only once.
 */
export function isUsable(state: Feeds): boolean {
  return Object.values(state).every(({ data, size }) => data.length === size);
}
