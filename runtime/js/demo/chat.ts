/** The chat that the page becomes for a bundle with messages. */

import type { Message, Result } from "../src/index.js";
import { byId } from "./dom.js";
import { showAnswer } from "./live-card.js";
import type { Remote } from "./remote.js";
import { card } from "./results.js";
import type { Call } from "./worker.js";

const transcript = byId("transcript");

/** The finished turns. The system message is read from its field for each turn. */
let turns: Message[] = [];

export function clearChat(): void {
  turns = [];
  transcript.replaceChildren();
}

/** Sends what was typed. If the turn does not end, the text goes back into its field. */
export async function sendMessage(remote: Remote, options: Call["options"]): Promise<void> {
  const field = byId<HTMLTextAreaElement>("message");
  const [text, system] = [field.value, byId<HTMLTextAreaElement>("system").value];
  const history: Message[] = system ? [{ role: "system", content: system }, ...turns] : turns;
  const question = card(text);
  question.classList.add("user");
  for (const dropped of transcript.querySelectorAll(".dropped, .unfinished")) dropped.remove();
  transcript.append(question);
  field.value = "";
  field.focus();
  byId<HTMLDetailsElement>("more").open = false; // The parameters would push the answer out of view.
  try {
    const call = { texts: { text }, options, history };
    const found = await showAnswer(
      remote,
      call,
      transcript,
      "not finished, and left out of the chat",
    );
    const [{ output }] = (found as { results: Result[] }).results as [Result];
    turns.push({ role: "user", content: text }, { role: "assistant", content: output });
  } catch (error) {
    question.classList.add("dropped");
    field.value ||= text;
    throw error;
  }
}
