/** The form: a field for each text and parameter of a bundle. */

import type { Metadata } from "../src/index.js";
import { defaultInEffect, FLAGS, ID_LISTS } from "./defaults.js";
import { byId, type Control, controls, element } from "./dom.js";
import { showInForce } from "./in-force.js";
import { RECORDING_FIELD } from "./recording.js";
import type { Call, Opened } from "./worker.js";

const COMMON = ["choices", "max_new_tokens", "num_beams", "temperature", "top_p", "top_k", "seed"];
const COMMON_FOR_SPEECH = ["language", "translate", "timestamps", "num_beams"];
/** A grammar is compiled, the labels are among the texts, and the page has no tools to offer. */
const NOT_TYPED = [
  ...["grammar", "labels", "tool_grammar", "tool_choice", "parallel_tool_calls"],
  ...["sampling_rate", "channels"], // A recording tells these.
];
const ONE_A_LINE = ["stop", "choices"];

/** These are made once, so that what was typed into them is still there with the next bundle. */
const TEXT = textField("text", "Text", 3);
const MESSAGE = textField("message", "Message", 2);
const QUESTION = textField("question", "Question", 1);
const CONTEXT = textField("context", "Context", 6);
const LINES = textField("lines", "Texts, one a line", 6);
const FIELDS_BY_TASK: Partial<Record<Metadata["task"], HTMLElement[]>> = {
  "question-answering": [QUESTION, CONTEXT],
  embed: [LINES],
  rerank: [textField("query", "Query", 1), LINES],
  "text-classification": [TEXT, textField("pair", "Second text, if the model takes pairs", 1)],
  "zero-shot-classification": [TEXT, textField("labels", "Labels, one a line", 4)],
  transcribe: [RECORDING_FIELD],
};

export function isChat(metadata: Metadata): boolean {
  return metadata.features.includes("messages");
}

export function showFields({ metadata, parameters: all }: Opened): void {
  const parameters = all.filter((name) => !NOT_TYPED.includes(name));
  const texts = FIELDS_BY_TASK[metadata.task] ?? [isChat(metadata) ? MESSAGE : TEXT];
  const isFew = parameters.length <= COMMON.length;
  const favored = metadata.task === "transcribe" ? COMMON_FOR_SPEECH : COMMON;
  const usual = isFew ? parameters : favored.filter((name) => parameters.includes(name));
  // A chat shows no parameters at first, so that its form stays close to the last answer.
  const common = isChat(metadata) ? [] : usual;
  const others = parameters.filter((name) => !common.includes(name));
  const field = (name: string) => labelled(name, control(name, metadata));
  byId("texts").replaceChildren(...texts);
  byId("common").replaceChildren(...common.map(field));
  byId("others").replaceChildren(...others.map(field));
  byId("more-label").textContent = common.length ? "More parameters" : "Parameters";
  byId("more").hidden = !others.length;
  byId("call").oninput = () => showDefaults(metadata);
  showDefaults(metadata);
}

export function readFields(): Call {
  const given = controls(".grid [id]").filter(({ value }) => value !== "");
  return {
    texts: Object.fromEntries(controls("#texts [id]").map(({ id, value }) => [id, value])),
    options: Object.fromEntries(given.map(({ id, value }) => [id, parsed(id, value)])),
  };
}

function showDefaults(metadata: Metadata): void {
  const { options } = readFields();
  for (const control of controls(".grid [id]")) {
    const inEffect = defaultInEffect(control.id, metadata, options);
    if (control instanceof HTMLSelectElement) {
      (control.options[0] as HTMLOptionElement).text = `default (${inEffect})`;
    } else {
      control.placeholder = inEffect;
    }
  }
  showInForce(metadata, options, controls("#others [id]"));
}

function textField(id: string, label: string, rows: number): HTMLElement {
  const field = element("textarea", { id, rows, dir: "auto" });
  field.style.setProperty("--rows", String(rows)); // A field that grows ignores its `rows`.
  return labelled(label, field);
}

function labelled(label: string, control: Control): HTMLElement {
  return element("div", {}, element("label", { htmlFor: control.id }, label), control);
}

function control(id: string, { prompts = {} }: Metadata): Control {
  if (id === "prompt") {
    // An empty value would mean "not given", so the names are quoted.
    const choice = (name: string) => new Option(name || "no prompt", JSON.stringify(name));
    const choices = ["", ...Object.keys(prompts)].map(choice);
    return element("select", { id }, new Option("default", ""), ...choices);
  }
  if (FLAGS.includes(id)) {
    const choices = [new Option("default", ""), new Option("yes", "1"), new Option("no", "0")];
    return element("select", { id }, ...choices);
  }
  if (ONE_A_LINE.includes(id)) return element("textarea", { id, rows: 1 });
  return element("input", { id, autocomplete: "off" });
}

/** A value that is not a number stays text, so that the wrapper refuses it and names it. */
function parsed(name: string, typed: string): unknown {
  const number = (text: string) => (text.trim() && !Number.isNaN(+text) ? +text : text);
  if (name === "prompt") return JSON.parse(typed);
  if (["hypothesis_template", "language"].includes(name)) return typed;
  if (ONE_A_LINE.includes(name)) return typed.split("\n").filter(Boolean);
  if (name === "seed" && /^\s*-?\d+\s*$/.test(typed)) return BigInt(typed);
  return ID_LISTS.includes(name)
    ? typed
        .split(/[\s,]+/)
        .filter(Boolean)
        .map(number)
    : number(typed);
}
