/** What a user sees of a chat that is stopped, refused or constrained. `demo-stream.test.ts` runs these. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import type { Page } from "playwright-core";
import type { Call } from "../demo/worker.js";
import {
  alert,
  cancelInMidAnswer,
  choose,
  click,
  field,
  fill,
  heightOf,
  LONG,
  marked,
  outputs,
  send,
  status,
} from "./demo-page.js";
import { CASES } from "./expected.js";
import { flipped } from "./files.js";

const MARKUP = "<img src=x><b>bold</b> &amp;";
const CHOICE = "shipping and handling of all the parcels";

/** Runs in the page. The next call is then noted in the title, and is sent now or at the event "send". */
function interceptNextCall(isSentNow: boolean): void {
  const post = Worker.prototype.postMessage;
  Worker.prototype.postMessage = function (this: Worker, call: unknown) {
    Worker.prototype.postMessage = post;
    document.title = JSON.stringify(call);
    if (isSentNow) this.postMessage(call);
    else addEventListener("send", () => this.postMessage(call), { once: true });
  };
}

/** `page` has a bundle that chats, streams and takes choices. */
export async function checkChat(t: TestContext, page: Page): Promise<void> {
  const transcript = () => page.locator("#transcript .output").allTextContents();
  const signs = () => field(page, "Parameters in force").getByRole("button");
  /** Sends a message, and returns the messages that the model read before it. */
  const historyOf = async (values: object) => {
    await page.evaluate(interceptNextCall, true);
    await send(page, values);
    await status(page, "Done");
    return (JSON.parse(await page.title()) as Call).history?.map(({ content }) => content);
  };
  const afresh = (name: string, check: () => Promise<void>) =>
    t.test(name, async () => {
      await click(page, "New chat");
      while (await signs().count()) await signs().first().click();
      await fill(page, { "System message": "" });
      await check();
    });

  await afresh("keeps a stopped turn, and leaves the field clean", async () => {
    await send(page, { Message: MARKUP, ...LONG }, cancelInMidAnswer);
    assert.equal(await field(page, "Message").inputValue(), "");
    const stopped = await transcript();
    assert.deepEqual([stopped.length, stopped[0]], [2, MARKUP]);
    assert.deepEqual(await historyOf({ Message: "Go on" }), stopped);
    assert.deepEqual((await transcript()).slice(0, 3), [...stopped, "Go on"]);
  });

  await afresh("says that it is loading, after a Cancel before the first word", async () => {
    await page.evaluate(interceptNextCall, false);
    let release = () => {};
    const held = new Promise<void>((resolve) => {
      release = resolve;
    });
    await page.route("**/worker.js", (route) => held.then(() => route.continue()), { times: 1 });
    await send(page, { Message: "First", max_new_tokens: 2 });
    await click(page, "Cancel");
    await status(page, "Cancelled");
    assert.equal(await field(page, "Message").inputValue(), "");
    await send(page, { Message: "Second" });
    await status(page, "Loading");
    await page.evaluate(interceptNextCall, false);
    release();
    await status(page, "Running");
    // The call was held back until now, so that the page could not be done too soon.
    await page.evaluate(() => dispatchEvent(new Event("send")));
    const shown = await outputs(page);
    assert.deepEqual([shown.length, ...shown.slice(0, 2)], [3, "First", "Second"]);
    assert.deepEqual(JSON.parse(await page.title()).history, []);
  });

  await afresh("stays when a file is no bundle, or is damaged", async () => {
    await historyOf({ Message: "Hi", max_new_tokens: 2 });
    const [before, about] = [await transcript(), await page.locator("#about").innerText()];
    await choose(page, "notes.onnx", Buffer.from("Buy milk."));
    await alert(page, "notes.onnx is no ONNX file");
    await choose(page, "bad.onnx", flipped(readFileSync(join(CASES, "t5.onnx"))));
    await alert(page, "bad.onnx is damaged or cut short");
    assert.deepEqual(
      [await transcript(), await page.locator("#about").innerText()],
      [before, about],
    );
    assert.deepEqual(await historyOf({ Message: "And?" }), before);
  });

  await afresh("asks for a message that is empty", async () => {
    await send(page, { Message: " \n" });
    await alert(page, "Type a message");
    assert.deepEqual([await marked(page), await transcript()], [["message"], []]);
  });

  await afresh("shows and marks a bad parameter, and gives the text back", async () => {
    for (const top_p of [1.5, "much"]) {
      await send(page, { Message: "Hi", top_p, max_new_tokens: 2 });
      await alert(page, "top_p must be");
      assert.deepEqual([await marked(page), await transcript()], [["top_p"], []]);
      assert.equal(await field(page, "Message").inputValue(), "Hi");
    }
    await fill(page, { top_p: 0.5 });
    assert.deepEqual(await marked(page), []);
  });

  await afresh("has a sign for each parameter in force, also in a new chat", async () => {
    await send(page, { Message: "a", choices: "x, y\nz!", max_new_tokens: 40 });
    assert.match((await outputs(page)).at(-1) ?? "", /^(x, y|z!)$/);
    await click(page, "New chat");
    assert.deepEqual(await signs().allInnerTexts(), ["max_new_tokens: 40", "choices: x, y, z!"]);
    await signs().last().click();
    assert.equal(await field(page, "choices").inputValue(), "");
  });

  await afresh("marks an incomplete answer, and leaves its turn out", async () => {
    assert.deepEqual(await historyOf({ Message: "a", choices: CHOICE, max_new_tokens: 2 }), []);
    assert.match(await page.locator(".incomplete").innerText(), /Incomplete: .* max_new_tokens/);
    assert.deepEqual(await historyOf({ Message: "b", max_new_tokens: "" }), []);
    assert.equal((await transcript()).at(-1), CHOICE);
    assert.equal(await page.locator(".incomplete").count(), 1);
  });

  await afresh("lets the choices grow with their text", async () => {
    await page.locator("#more:not([open]) summary").click();
    const empty = await heightOf(page, "choices");
    await fill(page, { choices: "a\nb\nc\nd" });
    assert((await heightOf(page, "choices")) > 2 * empty);
  });
}
