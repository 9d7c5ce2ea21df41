import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import type { Answer, Result } from "../src/index.js";
import { openPage } from "./chromium.js";
import { CASES, caseNamed, FIXTURES, PAIR } from "./expected.js";

const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });
const click = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
const status = (page: Page, hasText: string) =>
  page.getByRole("status").filter({ hasText }).waitFor();
const alert = (page: Page, hasText: string) =>
  page.getByRole("alert").filter({ hasText }).waitFor();

async function fill(page: Page, values: object): Promise<void> {
  for (const [label, value] of Object.entries(values)) await field(page, label).fill(String(value));
}

async function outputs(page: Page): Promise<string[]> {
  await status(page, "Done");
  return page.locator(".output").allTextContents();
}

test("the demo page", async (t) => {
  const page = await openPage(t);
  const { texts, parameters, results } = caseNamed("t5: beams");
  const beams = { Text: texts.text[0], ...parameters };
  const expected = (results as Result[][])[0]?.map(({ output }) => output);

  await t.test("says why a file is no bundle", async () => {
    await field(page, "Bundle").setInputFiles(join(CASES, "cases.json"));
    await alert(page, "cases.json is no ONNX file");
  });

  await t.test("shows the defaults of a bundle, on a narrow screen", async () => {
    await page.setViewportSize({ width: 320, height: 640 });
    await field(page, "Bundle").setInputFiles(join(CASES, "t5.onnx"));
    await page.getByText("More parameters").click();
    assert.equal(await field(page, "top_k").getAttribute("placeholder"), "50");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  });

  await t.test("shows the graph's error", async () => {
    await fill(page, { num_beams: 65 });
    await click(page, "Run");
    await alert(page, "num_beams must be from 1 to 64");
  });

  await t.test("cancels a call of many minutes, and ends its worker", async () => {
    await fill(page, { num_beams: 64, min_new_tokens: 4000, max_new_tokens: 4000 });
    const worker = page.workers().find((each) => each.url().endsWith("/worker.js"));
    assert(worker);
    const ended = new Promise((resolve) => worker.once("close", resolve));
    await click(page, "Run");
    await status(page, "Running");
    await click(page, "Cancel");
    await status(page, "Cancelled");
    await ended;
  });

  await t.test("then generates what Python does, from the keyboard", async () => {
    await fill(page, { min_new_tokens: "", ...beams });
    await field(page, "Text").press("Control+Enter");
    assert.deepEqual(await outputs(page), expected);
  });

  await t.test("answers a question, from a bundle with a data file", async () => {
    const { texts, results } = caseNamed("answers: answers");
    await field(page, "Bundle").setInputFiles([`${PAIR}.data`, PAIR].map((n) => join(FIXTURES, n)));
    await fill(page, { Question: texts.question[0], Context: texts.context[0] });
    await click(page, "Run");
    assert.deepEqual(await outputs(page), [(results as Answer[])[0]?.answer]);
  });
});
