/** Converts a bundle's output tensors to plain values. */

import type { InferenceSession, Tensor } from "onnxruntime-common";
import type { Answer, Result } from "./types.js";

export type Outputs = InferenceSession.ReturnType;

const PADDING = 0xff;
const FINISH_REASONS = ["eos", "length", "stop"] as const;
const PAUSED = 3;

export function toResults(outputs: Outputs): Result[][] {
  const [rows = 0, returns = 0] = (outputs.scores as Tensor).dims;
  return times(rows, (row) =>
    times(returns, (number) => {
      const at = row * returns + number;
      return {
        output: text(outputs, "output", at),
        output_ids: ids(outputs.output_ids, at),
        score: scalar(outputs.scores, at),
        finish_reason: FINISH_REASONS[scalar(outputs.finish_reason, at) as 0 | 1 | 2],
        input_ids: ids(outputs.input_ids, row),
        truncated: scalar(outputs.truncated, row) !== 0,
      };
    }),
  );
}

/** Returns whether the call has paused. Its result then has no `finish_reason` yet. */
export function isPaused(outputs: Outputs): boolean {
  return scalar(outputs.finish_reason, 0) === PAUSED;
}

export function toAnswers(outputs: Outputs, contexts: readonly string[]): Answer[] {
  return contexts.map(utf16Offsets).map((offsets, row) => ({
    answer: text(outputs, "answer", row),
    score: scalar(outputs.scores, row),
    start: offsets[scalar(outputs.start, row)] as number,
    end: offsets[scalar(outputs.end, row)] as number,
  }));
}

export function toTokens({ input_ids }: Outputs): number[][] {
  return times(input_ids?.dims[0] ?? 0, (row) => ids(input_ids, row));
}

export function text(outputs: Outputs, name: string, at: number): string {
  const utf8 = outputs[`${name}_utf8`];
  if (!utf8) return String(outputs[name]?.data[at]);
  const bytes = (vector(utf8, at) as Uint8Array).filter((byte) => byte !== PADDING);
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes); // Keeps a leading U+FEFF.
}

function ids(tensor: Tensor | undefined, at: number): number[] {
  return Array.from(vector(tensor as Tensor, at) as BigInt64Array, Number).filter((id) => id >= 0);
}

export function scalar(tensor: Tensor | undefined, at: number): number {
  return Number(tensor?.data[at]);
}

/** Returns row `at` of the tensor, with all axes but the last flattened into rows. */
export function vector({ data, dims }: Tensor, at: number): Tensor.DataType {
  const width = dims.at(-1) ?? 0;
  return data.slice(at * width, (at + 1) * width);
}

/** Returns the index of each code point, and then the text's length. Graphs count code points. */
export function utf16Offsets(text: string): number[] {
  const offsets = [0];
  for (const character of text) offsets.push((offsets.at(-1) as number) + character.length);
  return offsets;
}

export function times<T>(length: number, make: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => make(index));
}
