/** The demo page's view of transcribe. `demo.test.ts` runs this. */

import assert from "node:assert/strict";
import { join } from "node:path";
import type { TestContext } from "node:test";
import type { Page } from "playwright-core";
import { alert, click, field, load, outputs } from "./demo-page.js";
import { CASES, SPEECH_CASES } from "./expected.js";

export async function checkSpeechView(t: TestContext, page: Page): Promise<void> {
  const clean = SPEECH_CASES.find(({ wav, transcript }) => wav && transcript) ?? assert.fail();
  await load(page, join(CASES, "whisper.onnx"));

  await t.test("asks for a recording, and refuses a file that is none", async () => {
    await click(page, "Run");
    await alert(page, "Choose a file or press Record");
    await field(page, "Recording").setInputFiles(join(CASES, "speech.json"));
    await click(page, "Run");
    await alert(page, "cannot read that recording");
  });

  await t.test("transcribes a file", async () => {
    assert.equal(await field(page, "language").getAttribute("placeholder"), "detected");
    await field(page, "Recording").setInputFiles(join(CASES, String(clean.wav)));
    await click(page, "Run");
    assert.deepEqual(await outputs(page), [clean.transcript?.text]);
  });

  await t.test("transcribes the microphone, and turns it off", async () => {
    await click(page, "Record");
    await page.getByText("Recording…").waitFor();
    await page.waitForTimeout(1200);
    await click(page, "Run");
    await page.getByText("Recorded.").waitFor();
    assert.equal((await outputs(page)).length, 1);
    assert.match(await page.locator("#results .note").first().innerText(), /^[1-9]\d*\.\d s/);
  });
}
