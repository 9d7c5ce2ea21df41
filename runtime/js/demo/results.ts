/** Shows the results of a call as cards. */

import type { Answer, Result, Transcript } from "../src/index.js";
import { widenerOf } from "./characters.js";
import { element } from "./dom.js";
import { encoderCard } from "./encoder-cards.js";
import type { CallResult, Generated } from "./worker.js";

const ENDINGS = { eos: "ended by the model", length: "cut at the length limit", stop: "stopped" };
const CURES = {
  length: "Raise max_new_tokens.",
  stop: "Remove the stop string that ended it.",
};
const EXCERPT = 120;
const MIN_DIGITS = 3;

export function cards(found: CallResult): HTMLElement[] {
  if ("results" in found) {
    const digits = digitsToTellApart(found.results.map(({ score }) => score));
    return found.results.map((result) => {
      const shown = generated(result, digits);
      return isIncomplete(result, found) ? markedIncomplete(shown, result) : shown;
    });
  }
  if ("answer" in found) return [answered(found.answer, found.context)];
  if ("ids" in found) return [card(found.ids.join(" "), [`${found.ids.length} tokens`])];
  if ("transcript" in found) return [transcribed(found.transcript)];
  return [encoderCard(found)];
}

export function isIncomplete({ finish_reason }: Result, { isConstrained }: Generated): boolean {
  return Boolean(isConstrained) && finish_reason !== "eos";
}

function markedIncomplete(shown: HTMLElement, { finish_reason }: Result): HTMLElement {
  const problem = "Incomplete: this is only the start of an allowed answer.";
  const cure = CURES[finish_reason as keyof typeof CURES];
  shown.classList.add("incomplete");
  shown.firstElementChild?.after(element("p", { className: "note problem" }, `${problem} ${cure}`));
  return shown;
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
    ENDINGS[result.finish_reason as keyof typeof ENDINGS], // The page offers no tools.
    ...(result.score ? [`score ${result.score.toPrecision(digits)}`] : []),
  ];
  return card(result.output, [facts.join(" · ")]);
}

function answered(found: Answer, context: string): HTMLElement {
  const rated = [`score ${found.score.toPrecision(MIN_DIGITS)}`];
  if (!found.end) return card("No answer", rated);
  const widened = widenerOf(context);
  const [start, end] = widened(found.start, found.end);
  const [from, to] = widened(start - EXCERPT, end + EXCERPT);
  const answer = context.slice(start, end);
  const before = (from ? "…" : "") + context.slice(from, start);
  const after = context.slice(end, to) + (to < context.length ? "…" : "");
  return card(answer, [before, element("mark", {}, answer), after], rated);
}

function transcribed({ text, language, segments, duration, truncated }: Transcript): HTMLElement {
  const facts = [`${duration.toFixed(1)} s`, language, truncated && ENDINGS.length];
  const timed = segments.map(({ start, end, text }) => [
    `${start.toFixed(1)} to ${end.toFixed(1)} s: `,
    element("bdi", {}, text),
  ]);
  const notes = segments.length > 1 ? timed : [];
  return card(text || "No speech", [facts.filter(Boolean).join(" · ")], ...notes);
}

export function card(output: string, ...notes: (Node | string)[][]): HTMLElement {
  return element(
    "article",
    { className: "card" },
    element("p", { className: "output", dir: "auto" }, output),
    ...notes.map((note) => element("p", { className: "note" }, ...note)),
  );
}
