/** The worker's calls for the tasks that read a text with an encoder. */

import type { Bundle, Classification, Entity } from "../src/index.js";

/** `truncated` has the indices of the texts of which the model read only a part. */
export type Encoded = { truncated: number[] } & (
  | { lines: string[]; vectors: Float32Array[] }
  | { lines: string[]; scores: number[] }
  | { classification: Classification }
  | { text: string; entities: Entity[] }
);

export async function encode(
  bundle: Bundle,
  { text = "", pair = "", query = "", lines: typed = "", labels = "" }: Record<string, string>,
  parameters: object,
): Promise<Encoded> {
  const truncated: number[] = [];
  const onTruncated = (indices: number[]) => truncated.push(...indices);
  const options = { ...parameters, onTruncated };
  const { task } = bundle.metadata;
  if (task === "text-classification") {
    const classification = await bundle.classify(text, { ...options, text_pair: pair });
    return { classification, truncated };
  }
  if (task === "zero-shot-classification") {
    const given = { ...options, labels: linesOf(labels).map((label) => label.trim()) };
    return { classification: await bundle.classify(text, given), truncated };
  }
  if (task === "token-classification") {
    return { text, entities: await bundle.entities(text, options), truncated };
  }
  const lines = linesOf(typed);
  return task === "embed"
    ? { lines, vectors: await bundle.embed(lines, options), truncated }
    : { lines, scores: await bundle.rerank(query, lines, options), truncated };
}

function linesOf(typed: string): string[] {
  return typed.split("\n").filter((line) => line.trim());
}
