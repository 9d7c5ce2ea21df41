/** Converts the output tensors of the tasks with an encoder to one result for each row. */

import type { Tensor } from "onnxruntime-common";
import type { Classification, Entity } from "./encoder-types.js";
import { type Outputs, scalar, text, times, utf16Offsets, vector } from "./outputs.js";

export function toEmbeddings({ embedding }: Outputs): Float32Array[] {
  return times(embedding?.dims[0] ?? 0, (row) => vector(embedding as Tensor, row) as Float32Array);
}

export function toScores({ scores }: Outputs): number[] {
  return Array.from(scores?.data as Float32Array);
}

/** `labels` are the metadata's or the call's, and name the columns of the scores. */
export function toClassifications(outputs: Outputs, labels: readonly string[]): Classification[] {
  return times(outputs.scores?.dims[0] ?? 0, (row) =>
    scored(text(outputs, "label", row), vector(outputs.scores as Tensor, row), labels),
  );
}

/** Reads the result of a call with `score_choices`, for one prompt. */
export function toChoice(outputs: Outputs, choices: readonly string[]): Classification {
  const scores = vector(outputs.choice_scores as Tensor, 0) as Float32Array;
  return scored(choices[scores.indexOf(Math.max(...scores))] as string, scores, choices);
}

function scored(label: string, row: Tensor.DataType, labels: readonly string[]): Classification {
  const scores = row as Float32Array;
  return {
    label,
    score: scores.reduce((best, score) => Math.max(best, score)),
    scores: Object.fromEntries(labels.map((each, at) => [each, scores[at] as number])),
  };
}

export function toEntities(outputs: Outputs, texts: readonly string[]): Entity[][] {
  const offsets = texts.map(utf16Offsets);
  const byRow = texts.map((): Entity[] => []);
  for (let at = 0; at < (outputs.row?.size ?? 0); at++) {
    const row = scalar(outputs.row, at);
    byRow[row]?.push({
      label: text(outputs, "label", at),
      text: text(outputs, "entity", at),
      score: scalar(outputs.scores, at),
      start: offsets[row]?.(scalar(outputs.start, at)) as number,
      end: offsets[row]?.(scalar(outputs.end, at)) as number,
    });
  }
  return byRow;
}
