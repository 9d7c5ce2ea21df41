/** What the page does when a file is chosen, and on Run and Cancel. */

import { byId } from "./dom.js";
import { readFields, showFields } from "./fields.js";
import { Remote } from "./remote.js";
import { cards } from "./results.js";

const chooser = byId<HTMLInputElement>("files");
const form = byId<HTMLFormElement>("call");
const runButton = byId<HTMLButtonElement>("run");
const cancelButton = byId<HTMLButtonElement>("cancel");

let remote: Remote;

async function open(files: File[]): Promise<void> {
  remote?.end();
  remote = new Remote(files);
  form.hidden = true;
  const names = files.map(({ name }) => name).join(", ");
  byId("about").textContent = names;
  const opened = await remote.opened;
  const { model, task, precision, prefix } = opened.metadata;
  const facts = [names, model, task, precision, prefix && `prefix “${String(prefix).trim()}”`];
  byId("about").textContent = facts.filter(Boolean).join(" · ");
  showFields(opened);
  form.hidden = false;
  form.querySelector("textarea")?.focus();
}

async function run(): Promise<void> {
  setRunning(true);
  try {
    byId("results").replaceChildren(...cards(await remote.run(readFields())));
  } finally {
    setRunning(false);
    requestAnimationFrame(() => byId("outcome").scrollIntoView({ block: "nearest" }));
  }
}

function cancel(): void {
  remote.end();
  remote = new Remote(remote.files);
  byId("status").textContent = "Cancelled";
}

/** The focus moves between the buttons, since a disabled one would drop it. */
function setRunning(isRunning: boolean): void {
  const [on, off] = isRunning ? [cancelButton, runButton] : [runButton, cancelButton];
  on.disabled = false;
  if (document.activeElement === off) on.focus();
  off.disabled = true;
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
document.onkeydown = ({ key, ctrlKey, metaKey }) => {
  if (key === "Escape") cancelButton.click();
  if (key === "Enter" && (ctrlKey || metaKey) && !form.hidden) runButton.click();
};
