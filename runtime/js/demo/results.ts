/** Shows the results of a call as cards. */

import type { Answer, Result } from "../src/index.js";
import { element } from "./dom.js";
import { encoderCard } from "./encoder-cards.js";
import type { CallResult } from "./worker.js";

const ENDINGS = { eos: "ended by the model", length: "cut at the length limit", stop: "stopped" };
const EXCERPT = 120;
const MIN_DIGITS = 3;

export function cards(found: CallResult): HTMLElement[] {
  if ("results" in found) {
    const digits = digitsToTellApart(found.results.map(({ score }) => score));
    return found.results.map((result) => generated(result, digits));
  }
  if ("answer" in found) return [answered(found.answer, found.context)];
  if ("ids" in found) return [card(found.ids.join(" "), [`${found.ids.length} tokens`])];
  return [encoderCard(found)];
}

/** The fewest significant digits with which different scores look different. */
function digitsToTellApart(scores: number[]): number {
  const distinctWith = (digits: number) => new Set(scores.map((s) => s.toPrecision(digits))).size;
  let digits = MIN_DIGITS;
  while (distinctWith(digits) < new Set(scores).size) digits++;
  return digits;
}

function generated(result: Result, digits: number): HTMLElement {
  const facts = [
    `${result.input_ids.length} tokens in${result.truncated ? " (the text was cut)" : ""}`,
    `${result.output_ids.length} out`,
    ENDINGS[result.finish_reason],
    ...(result.score ? [`score ${result.score.toPrecision(digits)}`] : []),
  ];
  return card(result.output, [facts.join(" · ")]);
}

function answered({ answer, score, start, end }: Answer, context: string): HTMLElement {
  const rated = [`score ${score.toPrecision(MIN_DIGITS)}`];
  if (!answer) return card("No answer", rated);
  // The excerpt is cut between characters as a reader sees them. An emoji is many UTF-16 units.
  const characters = new Intl.Segmenter().segment(context);
  const from = characters.containing(start - EXCERPT)?.index ?? 0;
  const to = characters.containing(end + EXCERPT)?.index ?? context.length;
  const before = (from ? "…" : "") + context.slice(from, start);
  const after = context.slice(end, to) + (to < context.length ? "…" : "");
  return card(answer, [before, element("mark", {}, answer), after], rated);
}

export function card(output: string, ...notes: (Node | string)[][]): HTMLElement {
  return element(
    "article",
    { className: "card" },
    element("p", { className: "output", dir: "auto" }, output),
    ...notes.map((note) => element("p", { className: "note" }, ...note)),
  );
}
