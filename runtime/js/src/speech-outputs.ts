/** Converts the output tensors of the task `transcribe` to plain values. */

import { ids, type Outputs, scalar, text, times } from "./outputs.js";
import type { Segment, Transcript } from "./speech-types.js";

const LENGTH = 1;

/**
 * Joins the outputs of all calls for one recording, of which only a stream has several. It warns if
 * text was cut off.
 */
export function toTranscript(calls: readonly Outputs[]): Transcript {
  const last = calls.at(-1) as Outputs;
  const truncated = scalar(last.finish_reason, 0) === LENGTH;
  if (truncated) {
    console.warn("onnxbake: the text of a window was cut short at the limit of max_new_tokens");
  }
  return {
    text: withoutOuterSpaces(calls.map((outputs) => text(outputs, "output", 0)).join("")),
    language: text(last, "spoken_language", 0),
    segments: calls.flatMap(toSegments),
    duration: seconds(last, "duration"),
    output_ids: calls.flatMap(({ output_ids }) => ids(output_ids, 0)),
    truncated,
  };
}

export function toSegments(outputs: Outputs): Segment[] {
  return times(outputs.start?.size ?? 0, (at) => ({
    text: withoutOuterSpaces(text(outputs, "segment", at)),
    start: seconds(outputs, "start", at),
    end: seconds(outputs, "end", at),
  }));
}

/** Rounds to hundredths, of which a float32 holds no exact one. */
export function seconds(outputs: Outputs, name: string, at = 0): number {
  return Math.round(scalar(outputs[name], at) * 100) / 100;
}

function withoutOuterSpaces(text: string): string {
  return text.replace(/^ +| +$/g, "");
}
