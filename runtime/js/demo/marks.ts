/** Points at the fields that keep a call from running. */

import { byId, type Control, controls } from "./dom.js";

const PROMPTS: Record<string, string> = {
  text: "Type a text first.",
  message: "Type a message first.",
  question: "Type a question first.",
  context: "Type the context that holds the answer.",
  query: "Type a query first.",
  labels: "Type a label on each line first.",
  lines: "Type a text on each line first.",
};

/** Throws if a text is empty. A model would answer that too, with a result that means nothing. */
export function requireTexts(): void {
  const empty = controls("#texts [id]").find(({ id, value }) => id in PROMPTS && !value.trim());
  if (!empty) return;
  mark([empty]);
  throw new Error(PROMPTS[empty.id]);
}

/** Marks the parameters that were typed and that an error's message names. */
export function markParameters(message: string): void {
  const words = message.split(/\W+/);
  mark(controls(".grid [id]").filter(({ id, value }) => value !== "" && words.includes(id)));
}

export function clearMarks(): void {
  for (const control of controls("[aria-invalid]")) control.ariaInvalid = null;
}

function mark(wrong: Control[]): void {
  const more = byId<HTMLDetailsElement>("more");
  for (const control of wrong) {
    control.ariaInvalid = "true";
    control.oninput = clearMarks;
    more.open ||= more.contains(control);
  }
  wrong[0]?.focus();
}
