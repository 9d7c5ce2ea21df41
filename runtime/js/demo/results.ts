/** What a call found, as cards. */

import type { Answer, Result } from "../src/index.js";
import { element } from "./dom.js";
import type { Found } from "./worker.js";

const ENDINGS = { eos: "ended by the model", length: "cut at the length limit", stop: "stopped" };
const EXCERPT = 120;

export function cards(found: Found): HTMLElement[] {
  if ("results" in found) return found.results.map(generated);
  if ("answer" in found) return [answered(found.answer, found.context)];
  return [card(found.ids.join(" "), [`${found.ids.length} tokens`])];
}

function generated(result: Result): HTMLElement {
  const facts = [
    `${result.input_ids.length} tokens in${result.truncated ? " (the text was cut)" : ""}`,
    `${result.output_ids.length} out`,
    ENDINGS[result.finish_reason],
    ...(result.score ? [`score ${result.score.toFixed(3)}`] : []),
  ];
  return card(result.output, [facts.join(" · ")]);
}

function answered({ answer, score, start, end }: Answer, context: string): HTMLElement {
  const rated = [`score ${score.toFixed(3)}`];
  if (!answer) return card("No answer", rated);
  const [from, to] = [Math.max(start - EXCERPT, 0), end + EXCERPT];
  const before = (from ? "…" : "") + context.slice(from, start);
  const after = context.slice(end, to) + (to < context.length ? "…" : "");
  return card(answer, [before, element("mark", {}, answer), after], rated);
}

function card(output: string, ...notes: (Node | string)[][]): HTMLElement {
  return element(
    "article",
    { className: "card" },
    element("p", { className: "output", dir: "auto" }, output),
    ...notes.map((note) => element("p", { className: "note" }, ...note)),
  );
}
