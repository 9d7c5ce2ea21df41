/** What the page does when a file is chosen, and when a button is pressed. */

import { clearChat, sendMessage } from "./chat.js";
import { byId } from "./dom.js";
import { isChat, readFields, showFields } from "./fields.js";
import { showAnswer } from "./live-card.js";
import { Remote } from "./remote.js";

const chooser = byId<HTMLInputElement>("files");
const form = byId<HTMLFormElement>("call");
const runButton = byId<HTMLButtonElement>("run");
const cancelButton = byId<HTMLButtonElement>("cancel");
const restartButton = byId<HTMLButtonElement>("restart");
const chat = byId("chat");

let remote: Remote;

async function open(files: File[]): Promise<void> {
  remote?.end();
  remote = new Remote(files);
  form.hidden = chat.hidden = true;
  clearChat();
  const names = files.map(({ name }) => name).join(", ");
  byId("about").textContent = names;
  const opened = await remote.opened;
  const { model, task, precision, prefix } = opened.metadata;
  const facts = [names, model, task, precision, prefix && `prefix “${String(prefix).trim()}”`];
  byId("about").textContent = facts.filter(Boolean).join(" · ");
  showFields(opened);
  chat.hidden = restartButton.hidden = !isChat(opened.metadata);
  runButton.textContent = chat.hidden ? "Run" : "Send";
  form.hidden = false;
  form.querySelector("textarea")?.focus();
}

async function run(): Promise<void> {
  setRunning(true);
  try {
    const call = readFields();
    if (chat.hidden) await showAnswer(remote, call, byId("results"), "not finished");
    else await sendMessage(remote, call.options);
  } finally {
    setRunning(false);
    requestAnimationFrame(() => byId("outcome").scrollIntoView({ block: "nearest" }));
  }
}

/** A stream stops at its next pause. Any other call stops only with its worker. */
function cancel(): void {
  if (remote.isStreaming) {
    remote.stop();
  } else {
    remote.end();
    remote = new Remote(remote.files);
  }
  byId("status").textContent = "Cancelled";
}

/** The focus moves between the buttons, since a disabled one would drop it. */
function setRunning(isRunning: boolean): void {
  const [on, off] = isRunning ? [cancelButton, runButton] : [runButton, cancelButton];
  on.disabled = false;
  if (document.activeElement === off) on.focus();
  off.disabled = true;
  restartButton.disabled = isRunning;
}

async function report(doing: string, done: string, work: () => Promise<void>): Promise<void> {
  const started = performance.now();
  byId("status").textContent = doing;
  byId("error").textContent = "";
  byId("results").replaceChildren();
  try {
    await work();
    const seconds = (performance.now() - started) / 1000;
    byId("status").textContent = `${done} in ${seconds.toFixed(1)} s`;
  } catch (error) {
    if ((error as Error).name === "AbortError") return;
    byId("status").textContent = "";
    byId("error").textContent = (error as Error).message;
  }
}

chooser.onchange = () => {
  const files = Array.from(chooser.files ?? []);
  chooser.value = ""; // Otherwise, choosing the same file again would be no change.
  if (files.length) report("Loading…", "Loaded", () => open(files));
};
form.onsubmit = (event) => {
  event.preventDefault();
  report("Running…", "Done", run);
};
cancelButton.onclick = cancel;
restartButton.onclick = () => {
  clearChat();
  byId("status").textContent = byId("error").textContent = "";
  byId("message").focus();
};
document.onkeydown = ({ key, ctrlKey, metaKey }) => {
  if (key === "Escape") cancelButton.click();
  if (key === "Enter" && (ctrlKey || metaKey) && !form.hidden) runButton.click();
};
