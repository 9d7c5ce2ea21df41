/** The demo page, with bundles that stream or take messages. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { openPage } from "./chromium.js";
import { alert, click, field, fill, load, outputs, status } from "./demo-page.js";
import { CASES, streamCaseNamed } from "./expected.js";

const LONG = { min_new_tokens: 20, max_new_tokens: 20, chunk_tokens: 1 };
const MARKUP = "<img src=x><b>bold</b> &amp;";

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
async function cancelInMidAnswer(page: Page, button: string): Promise<void> {
  const worker = page.workers().findLast((each) => each.url().endsWith("/worker.js"));
  await worker?.evaluate(holdAfterNextPiece);
  await click(page, button);
  await page.locator(".unfinished .output:not(:empty)").waitFor();
  await click(page, "Cancel");
  await page.getByText("not finished").waitFor();
  await status(page, "Cancelled");
  assert.equal(await worker?.evaluate(() => "alive"), "alive");
}

async function send(page: Page, values: object, press = click): Promise<void> {
  await page.getByText("Parameters", { exact: true }).click();
  await fill(page, values);
  await press(page, "Send");
}

/** Sends the turns of a shared case, and checks that the page then shows Python's messages. */
async function chatAsPythonDoes(
  page: Page,
  bundle: string,
  between = async () => {},
): Promise<void> {
  const { system, parameters, turns = [] } = streamCaseNamed(`${bundle}: sent turns`);
  for (const [index, { text, messages_after = [] }] of turns.slice(0, 2).entries()) {
    if (index) await between();
    await send(page, { "System message": system, Message: text, top_p: "", ...parameters });
    assert.deepEqual(
      await outputs(page),
      messages_after.slice(1).map(({ content }) => content),
    );
  }
}

test("the demo page streams", async (t) => {
  const page = await openPage(t);
  await load(page, join(CASES, "stream-t5.onnx"));
  await page.getByText("More parameters").click();

  await t.test("shows an answer as it comes, and keeps it after Cancel", async () => {
    await fill(page, { Text: "a", ...LONG });
    await cancelInMidAnswer(page, "Run");
    assert.notEqual(await page.locator(".output").textContent(), "");
  });

  await t.test("then generates what Python does", async () => {
    const { text, parameters, output } = streamCaseNamed("stream-t5: chunks of 3");
    await fill(page, { Text: text, ...parameters });
    await click(page, "Run");
    assert.deepEqual(await outputs(page), [output]);
  });

  await t.test("shows several results, which a stream cannot give", async () => {
    await fill(page, { chunk_tokens: "", num_beams: 2, num_return_sequences: 2 });
    await click(page, "Run");
    assert.equal((await outputs(page)).length, 2);
  });

  await t.test("shows markup in a piece as text", async () => {
    const shown = await page.evaluate(
      async ({ module, piece }) => {
        const { showAnswer }: typeof import("../demo/live-card.js") = await import(module);
        const parent = document.createElement("div");
        const run = (_: unknown, onPiece: (piece: string) => void) =>
          new Promise(() => onPiece(piece));
        showAnswer({ run } as never, { texts: {}, options: {} }, parent, "");
        return parent.textContent;
      },
      { module: "/build/demo/live-card.js", piece: MARKUP },
    );
    assert.equal(shown, MARKUP);
  });
});

test("the demo page chats", async (t) => {
  const page = await openPage(t);
  await load(page, join(CASES, "chat-portable.onnx"));

  await t.test("leaves out a turn that was cancelled or failed, and gives its text back", () =>
    chatAsPythonDoes(page, "chat-portable", async () => {
      await send(page, { Message: MARKUP, ...LONG }, cancelInMidAnswer);
      assert.equal(await page.locator(".user").last().textContent(), MARKUP);
      await send(page, { top_p: 1.5 });
      await alert(page, "top_p must be");
      assert.equal(await field(page, "Message").inputValue(), MARKUP);
    }),
  );

  await t.test("starts afresh on New chat", async () => {
    await click(page, "New chat");
    await chatAsPythonDoes(page, "chat-portable");
  });

  await t.test("holds an answer to the choices, one a line", async () => {
    await click(page, "New chat");
    await send(page, { Message: "a", max_new_tokens: 40, min_new_tokens: "", choices: "x, y\nz!" });
    assert.match((await outputs(page)).at(-1) ?? "", /^(x, y|z!)$/);
  });

  await t.test("with a bundle that cannot stream", async () => {
    await load(page, join(CASES, "messages-only.onnx"));
    await chatAsPythonDoes(page, "messages-only");
  });
});
