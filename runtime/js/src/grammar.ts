/** The two constraints on an output: `choices`, and a `grammar` that was compiled to a file. */

import { InputError } from "./errors.js";
import { openFile } from "./files.js";
import type { Source } from "./types.js";

export const CONSTRAINTS = ["choices", "grammar"];

const REPLACES: Record<string, string> = {
  choices: "grammar",
  grammar: "choices",
  tools: "tool_grammar",
};

/** A file starts with the bytes `OBGR`. */
const SIGNATURE = 0x5247424f;
/** No automaton that a bundle takes is longer. The graph refuses one that was cut off here. */
const MAX_BYTES = (32_768 + 2) * 257 * Int32Array.BYTES_PER_ELEMENT;

/** Reads a file that `onnxbake grammar` made, for the option `grammar`. The graph checks what it holds. */
export async function readGrammar(source: Source): Promise<Int32Array> {
  const file = await openFile(source);
  const { buffer } = new Uint8Array(file.read(0, Math.min(file.size, MAX_BYTES))); // An aligned copy.
  const tensor = buffer.byteLength % Int32Array.BYTES_PER_ELEMENT ? null : new Int32Array(buffer);
  if (tensor?.[0] === SIGNATURE) return tensor;
  throw new InputError(`${file.name} is no compiled grammar: make one with \`onnxbake grammar\``);
}

/**
 * Returns the options of a turn over those of its conversation. A constraint replaces the other too,
 * and tools replace the grammar of the earlier ones.
 */
export function overDefaults<T extends object>(defaults: T, options: T): T {
  const given = Object.entries(options).filter(([, value]) => value != null);
  const replaced = given.flatMap(([name]) => REPLACES[name] ?? []);
  const kept = Object.entries(defaults).filter(([name]) => !replaced.includes(name));
  return Object.fromEntries([...kept, ...given]) as T;
}
