/** What the page does when a file is chosen, and when a button is pressed. */

import { clearChat, sendMessage } from "./chat.js";
import { byId } from "./dom.js";
import { isChat, readFields, showFields } from "./fields.js";
import { showAnswer } from "./live-card.js";
import { clearMarks, markParameters, requireTexts } from "./marks.js";
import { RECORDING_FIELD, readRecording, stopRecording } from "./recording.js";
import { Remote } from "./remote.js";

const chooser = byId<HTMLInputElement>("files");
const form = byId<HTMLFormElement>("call");
const runButton = byId<HTMLButtonElement>("run");
const cancelButton = byId<HTMLButtonElement>("cancel");
const restartButton = byId<HTMLButtonElement>("restart");
const chat = byId("chat");

let remote: Remote;
/** The bundle that was chosen last. It replaces `remote` only once it has loaded. */
let chosen: Remote | undefined;

async function open(files: File[]): Promise<void> {
  chosen?.end();
  const next = new Remote(files);
  chosen = next;
  runButton.disabled = true;
  const opened = await next.opened.finally(() => {
    if (chosen !== next) return;
    chosen = undefined;
    runButton.disabled = false;
  });
  remote?.end();
  remote = next;
  clearChat();
  stopRecording();
  byId("results").replaceChildren();
  const names = files.map(({ name }) => name).join(", ");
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
  requireTexts();
  byId("results").replaceChildren();
  setRunning(true);
  try {
    if (!remote.isOpen) showReload();
    const call = readFields();
    if (RECORDING_FIELD.isConnected) call.recording = await readRecording();
    if (chat.hidden) await showAnswer(remote, call, byId("results"));
    else await sendMessage(remote, call.options);
  } catch (error) {
    if ((error as Error).name === "InputError") markParameters((error as Error).message);
    throw error;
  } finally {
    setRunning(false);
  }
}

/** After a Cancel that ended the worker, a call has to wait for the bundle to load again. */
function showReload(): void {
  const status = byId("status");
  status.textContent = "Loading…";
  const showRunning = () => {
    status.textContent = "Running…";
  };
  remote.opened.then(showRunning, () => {}); // The call itself reports a failure.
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
  restartButton.disabled = chooser.disabled = isRunning;
}

async function report(doing: string, done: string, work: () => Promise<void>): Promise<void> {
  const started = performance.now();
  byId("status").textContent = doing;
  byId("error").textContent = "";
  clearMarks();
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

/** Scrolls to the result or the error. A marked field comes first, if both do not fit. */
function showOutcome(): void {
  for (const part of [byId("outcome"), form.querySelector("[aria-invalid]")]) {
    part?.scrollIntoView({ block: "nearest" });
  }
}

chooser.onchange = async () => {
  const files = Array.from(chooser.files ?? []);
  chooser.value = ""; // Otherwise, choosing the same file again would be no change.
  if (!files.length) return;
  await report("Loading…", "Loaded", () => open(files));
  if (byId("error").textContent) showOutcome();
};
form.onsubmit = async (event) => {
  event.preventDefault();
  await report("Running…", "Done", run);
  showOutcome();
};
cancelButton.onclick = cancel;
restartButton.onclick = () => {
  clearChat();
  clearMarks();
  byId("status").textContent = byId("error").textContent = "";
  byId("message").focus();
};
document.onkeydown = ({ key, ctrlKey, metaKey }) => {
  if (key === "Escape") cancelButton.click();
  if (key === "Enter" && (ctrlKey || metaKey) && !form.hidden) runButton.click();
};
