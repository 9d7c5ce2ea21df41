/** The chat that the page becomes for a bundle with messages. */

import type { Message, Result } from "../src/index.js";
import { byId, element } from "./dom.js";
import { showAnswer } from "./live-card.js";
import type { Remote } from "./remote.js";
import { card, isIncomplete } from "./results.js";
import type { Call, Generated } from "./worker.js";

const transcript = byId("transcript");

/** The turns that the model reads. The system message is read from its field for each turn. */
let turns: Message[] = [];

export function clearChat(): void {
  turns = [];
  transcript.replaceChildren();
}

/**
 * Sends what was typed. A turn that is stopped stays, with the words that have come. A turn that
 * fails gives its text back, unless something new has been typed.
 */
export async function sendMessage(remote: Remote, options: Call["options"]): Promise<void> {
  const field = byId<HTMLTextAreaElement>("message");
  const [text, system] = [field.value, byId<HTMLTextAreaElement>("system").value];
  const history: Message[] = system ? [{ role: "system", content: system }, ...turns] : turns;
  const question = card(text);
  question.classList.add("user");
  transcript.append(question);
  field.value = "";
  field.focus();
  byId<HTMLDetailsElement>("more").open = false; // The parameters would push the answer out of view.

  const keep = (content: string) =>
    turns.push({ role: "user", content: text }, { role: "assistant", content });
  const leaveOut = () =>
    question.append(element("p", { className: "note" }, "left out of the chat"));
  let words = "";
  try {
    const call = { texts: { text }, options, history };
    const found = (await showAnswer(remote, call, transcript, (piece) => {
      words += piece;
    })) as Generated;
    const result = found.results[0] as Result;
    if (isIncomplete(result, found)) leaveOut();
    else keep(result.output);
  } catch (error) {
    const isStopped = (error as Error).name === "AbortError";
    if (isStopped && words) keep(words);
    else if (isStopped || words || field.value) leaveOut();
    else {
      question.remove();
      field.value = text;
      field.select();
    }
    throw error;
  }
}
