/** Shows embeddings, a ranking, labels or entities as a card. */

import type { Classification, Entity } from "../src/index.js";
import { widenerOf } from "./characters.js";
import { element } from "./dom.js";
import type { Encoded } from "./encoder-calls.js";

const DECIMALS = 3;
const CUT = "the text was cut";

interface Bar {
  text: string;
  score: number;
  isCut?: boolean;
}

export function encoderCard(found: Encoded): HTMLElement {
  const cut = new Set(found.truncated);
  if ("vectors" in found) return similarities(found.lines, found.vectors, cut);
  if ("scores" in found) return ranking(found.lines, found.scores, cut);
  if ("classification" in found) return labels(found.classification, cut.size > 0);
  return marked(found.text, found.entities, cut.size > 0);
}

function similarities(lines: string[], vectors: Float32Array[], cut: Set<number>): HTMLElement {
  const first = vectors[0] as Float32Array;
  const rows = lineBars(
    lines,
    vectors.map((vector) => cosine(first, vector)),
    cut,
  );
  const start = Array.from(first.subarray(0, 4), (value) => value.toFixed(DECIMALS)).join(", ");
  const vector = `whose vector has ${first.length} values: ${start}, …`;
  return framed(bars(rows), `Cosine similarity to the first line, ${vector}`);
}

function ranking(lines: string[], scores: number[], cut: Set<number>): HTMLElement {
  return framed(bars(lineBars(lines, scores, cut)), "The best fit to the query comes first");
}

function labels({ scores }: Classification, isCut: boolean): HTMLElement {
  const rows = Object.entries(scores).map(([text, score]) => ({ text, score }));
  return framed(bars(rows), "The score of each label", isCut && CUT);
}

/** The labels are drawn by the style sheet, so that a copy of the text does not have them. */
function marked(text: string, entities: Entity[], isCut: boolean): HTMLElement {
  const output = element("p", { className: "output entities", dir: "auto" });
  let shown = 0;
  const widened = widenerOf(text);
  for (const { label, score, ...span } of entities) {
    const [start, end] = widened(span.start, span.end);
    const from = Math.max(start, shown); // Two entities may share a character of several tokens.
    if (from >= end) continue;
    const title = `score ${score.toFixed(DECIMALS)}`;
    const mark = element("mark", { title }, text.slice(from, end));
    mark.dataset.label = label;
    output.append(text.slice(shown, from), mark);
    shown = end;
  }
  output.append(text.slice(shown));
  const count = entities.length === 1 ? "1 entity" : `${entities.length || "No"} entities`;
  return framed(output, count, isCut && CUT);
}

function lineBars(lines: string[], scores: number[], cut: Set<number>): Bar[] {
  return lines.map((text, row) => ({ text, score: scores[row] as number, isCut: cut.has(row) }));
}

/** Lists the rows, best first. The bars span 0 to 1, or more if a score lies outside of that. */
function bars(rows: Bar[]): HTMLElement {
  const sorted = rows.toSorted((a, b) => b.score - a.score);
  const [min, max] = [Math.min(sorted.at(-1)?.score ?? 0, 0), Math.max(sorted[0]?.score ?? 1, 1)];
  const list = element("ol", { className: "bars" });
  for (const { text, score, isCut } of sorted) {
    const bar = element("span", { className: "bar" });
    bar.style.width = `${(100 * (score - min)) / (max - min)}%`;
    const output = element("span", { className: "output", dir: "auto" }, text);
    const figure = (isCut ? `${CUT} · ` : "") + score.toFixed(DECIMALS);
    list.append(element("li", {}, output, element("span", { className: "note" }, figure), bar));
  }
  return list;
}

function framed(content: HTMLElement, ...facts: (string | false)[]): HTMLElement {
  const note = element("p", { className: "note" }, facts.filter(Boolean).join(" · "));
  return element("article", { className: "card" }, content, note);
}

function cosine(a: Float32Array, b: Float32Array): number {
  return dot(a, b) / (Math.sqrt(dot(a, a) * dot(b, b)) || 1);
}

function dot(a: Float32Array, b: Float32Array): number {
  return a.reduce((sum, value, at) => sum + value * (b[at] as number), 0);
}
