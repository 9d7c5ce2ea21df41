/** The demo page, with bundles that stream or take messages. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { openPage } from "./chromium.js";
import { checkChat } from "./demo-chat.js";
import {
  cancelInMidAnswer,
  choose,
  click,
  fill,
  LONG,
  load,
  outputs,
  send,
  status,
} from "./demo-page.js";
import { CASES, streamCaseNamed } from "./expected.js";
import { metadataOf, withMetadata } from "./files.js";

const MARKUP = "<img src=x><b>bold</b> &amp;";

/** Sends the turns of a shared case, and checks that the page then shows Python's messages. */
async function chatAsPythonDoes(page: Page, bundle: string): Promise<void> {
  const { system, parameters, turns = [] } = streamCaseNamed(`${bundle}: sent turns`);
  for (const { text, messages_after = [] } of turns.slice(0, 2)) {
    await send(page, { "System message": system, Message: text, ...parameters });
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
        showAnswer({ run } as never, { texts: {}, options: {} }, parent);
        return parent.textContent;
      },
      { module: "/build/demo/live-card.js", piece: MARKUP },
    );
    assert.equal(shown, MARKUP);
  });

  await t.test("says why no words come with baked beams", async () => {
    const path = join(CASES, "stream-t5.onnx");
    const defaults = { ...(await metadataOf(path)).defaults, num_beams: 4 };
    await choose(page, "beams.onnx", await withMetadata(path, { defaults }));
    await status(page, "Loaded");
    const line = page.getByText(/comes all at once, because num_beams is 4\. .* set num_beams/);
    assert(await line.isVisible());
    await fill(page, { num_beams: 1 });
    assert.equal(await page.getByText("all at once").count(), 0);
  });
});

test("the demo page chats", async (t) => {
  const page = await openPage(t);
  await load(page, join(CASES, "chat-portable.onnx"));

  await t.test("as Python does", () => chatAsPythonDoes(page, "chat-portable"));

  await t.test("starts afresh on New chat", async () => {
    await click(page, "New chat");
    await chatAsPythonDoes(page, "chat-portable");
  });

  await checkChat(t, page);

  await t.test("with a bundle that cannot stream", async () => {
    await load(page, join(CASES, "messages-only.onnx"));
    await chatAsPythonDoes(page, "messages-only");
  });
});
