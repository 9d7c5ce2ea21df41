/** Converts a bundle's output tensors to plain values. */

import type { InferenceSession, Tensor } from "onnxruntime-common";
import { toToolCall } from "./tools.js";
import type { Answer, Result } from "./types.js";

export type Outputs = InferenceSession.ReturnType;

const PADDING = 0xff;
const DECODER = new TextDecoder("utf-8", { ignoreBOM: true }); // It keeps a leading U+FEFF.
const SURROGATE = /[\ud800-\udfff]/;
/** The finish reasons of a turn that was cut short in its calls, or before a required one. */
export const CUT_CALLS = ["length_in_tool_calls", "stop_in_tool_calls"];
const FINISH_REASONS = ["eos", "length", "stop", undefined, "tool_calls", ...CUT_CALLS];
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
        finish_reason: FINISH_REASONS[scalar(outputs.finish_reason, at)] as Result["finish_reason"],
        input_ids: ids(outputs.input_ids, row),
        truncated: scalar(outputs.truncated, row) !== 0,
        ...((outputs.reasoning_utf8 ?? outputs.reasoning) && parts(outputs, at)),
      };
    }),
  );
}

/** A row of `tool_calls_utf8` that is only padding is no call. */
function parts(outputs: Outputs, at: number): Pick<Result, "reasoning" | "tool_calls"> {
  const most = outputs.tool_calls_utf8?.dims.at(-2) ?? 0;
  const rows = times(most, (call) => text(outputs, "tool_calls", at * most + call));
  const tool_calls = rows.filter(Boolean).map(toToolCall);
  return { reasoning: text(outputs, "reasoning", at), tool_calls };
}

/** Returns whether the call has paused. Its result then has no `finish_reason` yet. */
export function isPaused(outputs: Outputs): boolean {
  return scalar(outputs.finish_reason, 0) === PAUSED;
}

export function toAnswers(outputs: Outputs, contexts: readonly string[]): Answer[] {
  return contexts.map(utf16Offsets).map((offsets, row) => ({
    answer: text(outputs, "answer", row),
    score: scalar(outputs.scores, row),
    start: offsets(scalar(outputs.start, row)),
    end: offsets(scalar(outputs.end, row)),
  }));
}

export function toTokens({ input_ids }: Outputs): number[][] {
  return times(input_ids?.dims[0] ?? 0, (row) => ids(input_ids, row));
}

export function text(outputs: Outputs, name: string, at: number): string {
  const utf8 = outputs[`${name}_utf8`];
  if (!utf8) return String(outputs[name]?.data[at]);
  const width = utf8.dims.at(-1) ?? 0;
  const bytes = (utf8.data as Uint8Array).subarray(at * width, (at + 1) * width);
  const padding = bytes.indexOf(PADDING);
  return DECODER.decode(padding < 0 ? bytes : bytes.subarray(0, padding));
}

/** Returns a row of token ids, up to its first negative value, which is padding. */
export function ids(tensor: Tensor | undefined, at: number): number[] {
  const { data, dims } = tensor as Tensor;
  const [width, found] = [dims.at(-1) ?? 0, [] as number[]];
  for (let index = at * width; index < (at + 1) * width; index++) {
    const id = Number(data[index]);
    if (id < 0) break;
    found.push(id);
  }
  return found;
}

export function scalar(tensor: Tensor | undefined, at: number): number {
  return Number(tensor?.data[at]);
}

/** Returns row `at` of the tensor, with all axes but the last flattened into rows. */
export function vector({ data, dims }: Tensor, at: number): Tensor.DataType {
  const width = dims.at(-1) ?? 0;
  return data.slice(at * width, (at + 1) * width);
}

/** Returns a function from an offset in code points, which graphs count, to an index in `text`. */
export function utf16Offsets(text: string): (codePoints: number) => number {
  if (!SURROGATE.test(text)) return (codePoints) => codePoints;
  const offsets = [0];
  for (const character of text) offsets.push((offsets.at(-1) as number) + character.length);
  return (codePoints) => offsets[codePoints] as number;
}

export function times<T>(length: number, make: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => make(index));
}
