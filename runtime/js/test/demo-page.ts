/** What a user does on the demo page. */

import assert from "node:assert/strict";
import type { Page } from "playwright-core";

export const LONG = { min_new_tokens: 20, max_new_tokens: 20, chunk_tokens: 1 };

export const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });
export const click = (page: Page, name: string) =>
  page.getByRole("button", { name, exact: true }).click();
export const status = (page: Page, hasText: string) =>
  page.getByRole("status").filter({ hasText }).waitFor();
export const alert = (page: Page, hasText: string) =>
  page.getByRole("alert").filter({ hasText }).waitFor();

export const choose = (page: Page, name: string, buffer: Buffer) =>
  field(page, "Bundle").setInputFiles({ name, buffer, mimeType: "application/octet-stream" });
export const heightOf = (page: Page, label: string) =>
  field(page, label).evaluate(({ clientHeight }) => clientHeight);
/** Returns the ids of the fields that are marked as wrong and can be seen. */
export const marked = (page: Page) =>
  page.locator("[aria-invalid=true]:visible").evaluateAll((all) => all.map(({ id }) => id));

export async function fill(page: Page, values: object): Promise<void> {
  for (const [label, value] of Object.entries(values)) await field(page, label).fill(String(value));
}

export async function load(page: Page, path: string): Promise<void> {
  await field(page, "Bundle").setInputFiles(path);
  await status(page, "Loaded");
}

export async function outputs(page: Page): Promise<string[]> {
  await status(page, "Done");
  return page.locator(".output").allTextContents();
}

export async function send(page: Page, values: object, press = click): Promise<void> {
  if (await field(page, "top_p").isHidden()) await page.locator("#more-label").click();
  await fill(page, values);
  await press(page, "Send");
}

/**
 * Runs in the worker. The pause that follows the next piece then lasts until the page sends a
 * message, so that a tiny model cannot finish before Cancel is pressed.
 */
function holdAfterNextPiece(): void {
  const [postPiece, endPause] = [self.postMessage, MessagePort.prototype.postMessage];
  self.postMessage = (piece: unknown) => {
    self.postMessage = postPiece;
    self.postMessage(piece);
    MessagePort.prototype.postMessage = function (this: MessagePort) {
      MessagePort.prototype.postMessage = endPause;
      self.addEventListener("message", () => this.postMessage(null), { once: true });
    };
  };
}

/** Presses `button`, cancels at the first piece, and checks that the bundle stays loaded. */
export async function cancelInMidAnswer(page: Page, button: string): Promise<void> {
  const worker = page.workers().findLast((each) => each.url().endsWith("/worker.js"));
  await worker?.evaluate(holdAfterNextPiece);
  await click(page, button);
  await page.locator(".unfinished .output:not(:empty)").waitFor();
  await click(page, "Cancel");
  await page.getByText("not finished").waitFor();
  await status(page, "Cancelled");
  assert.equal(await worker?.evaluate(() => "alive"), "alive");
}
