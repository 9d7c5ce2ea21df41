/** The form: a field for each text and parameter of a bundle. */

import { byId, element } from "./dom.js";
import type { Call, Opened } from "./worker.js";

const COMMON = ["max_new_tokens", "num_beams", "temperature", "top_p", "top_k", "seed"];
const FLAGS = ["do_sample", "apply_template", "handle_impossible_answer"];
const ID_LISTS = ["suppress_tokens", "eos_token_id"];
const HINTS: Record<string, string> = { seed: "random", stop: "one a line" };

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

export function showFields({ metadata, parameters }: Opened): void {
  const text = (id: string, label: string, rows: number) =>
    labelled(label, element("textarea", { id, rows, dir: "auto" }));
  const texts =
    metadata.task === "question-answering"
      ? [text("question", "Question", 1), text("context", "Context", 6)]
      : [text("text", "Text", 3)];
  const isFew = parameters.length <= COMMON.length;
  const common = isFew ? parameters : COMMON.filter((name) => parameters.includes(name));
  const others = parameters.filter((name) => !common.includes(name));
  const field = (name: string) => labelled(name, control(name, metadata.defaults[name]));
  byId("texts").replaceChildren(...texts);
  byId("common").replaceChildren(...common.map(field));
  byId("others").replaceChildren(...others.map(field));
  byId("more").hidden = !others.length;
}

export function readFields(): Call {
  const controls = (selector: string) => [...document.querySelectorAll<Control>(selector)];
  const given = controls(".grid [id]").filter(({ value }) => value !== "");
  return {
    texts: Object.fromEntries(controls("#texts [id]").map(({ id, value }) => [id, value])),
    options: Object.fromEntries(given.map(({ id, value }) => [id, parsed(id, value)])),
  };
}

function labelled(label: string, control: Control): HTMLElement {
  return element("div", {}, element("label", { htmlFor: control.id }, label), control);
}

function control(id: string, baked: unknown): Control {
  if (FLAGS.includes(id)) {
    const byDefault = new Option(`default (${baked ? "yes" : "no"})`, "");
    return element("select", { id }, byDefault, new Option("yes", "1"), new Option("no", "0"));
  }
  const values = [baked ?? []].flat().filter((value) => value !== -1 || id === "length_penalty");
  const placeholder = values.join(", ") || (HINTS[id] ?? "none");
  if (id === "stop") return element("textarea", { id, placeholder, rows: 1 });
  return element("input", { id, placeholder, autocomplete: "off" });
}

/** What is no number stays text, which the wrapper refuses by name. */
function parsed(name: string, typed: string): unknown {
  const number = (text: string) => (text.trim() && !Number.isNaN(+text) ? +text : text);
  if (name === "stop") return typed.split("\n").filter(Boolean);
  if (name === "seed" && /^\s*-?\d+\s*$/.test(typed)) return BigInt(typed);
  return ID_LISTS.includes(name)
    ? typed
        .split(/[\s,]+/)
        .filter(Boolean)
        .map(number)
    : number(typed);
}
