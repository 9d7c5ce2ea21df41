/** The state that one call of a bundle baked `--with stream` hands to the next. It is opaque. */

import type { Feeds } from "./feeds.js";
import type { Outputs } from "./outputs.js";

export function isNextState(name: string): boolean {
  return name.startsWith("next_state.");
}

/** Returns a function that gives the very tensors `next_state.X`, under the names `state.X`. */
export function stateReader(outputNames: readonly string[]): (outputs: Outputs) => Feeds {
  const names = outputNames.filter(isNextState).map((name) => [name, name.slice("next_".length)]);
  return (outputs) => {
    const state: Feeds = {};
    for (const [output = "", input = ""] of names) {
      const tensor = outputs[output];
      if (tensor) state[input] = tensor;
    }
    return state;
  };
}

/**
 * Returns whether the tensors still have their memory. With `env.wasm.proxy`, onnxruntime-web moves
 * the memory of a call's inputs to its worker, so a state can then be used only once.
 */
export function isUsable(state: Feeds): boolean {
  return Object.values(state).every(({ data, size }) => data.length === size);
}
