import assert from "node:assert/strict";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import type { CallResult } from "../demo/worker.js";
import type { Answer, Result } from "../src/index.js";
import { openPage } from "./chromium.js";
import { checkEncoderViews } from "./demo-encoders.js";
import { alert, click, field, fill, load, outputs, status } from "./demo-page.js";
import { CASES, caseNamed, FIXTURES, PAIR } from "./expected.js";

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
    assert.equal(await field(page, "max_new_tokens").getAttribute("placeholder"), "256");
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

test("the demo page with encoders", async (t) => checkEncoderViews(t, await openPage(t)));

/** What each of the named fields shows while it is empty. */
async function shown(page: Page, ...names: string[]): Promise<string[]> {
  const each = names.map((name) =>
    field(page, name).evaluate((control: HTMLInputElement | HTMLSelectElement) =>
      "placeholder" in control ? control.placeholder : String(control.options[0]?.text),
    ),
  );
  return Promise.all(each);
}

test("choosing bundles on the demo page", async (t) => {
  const page = await openPage(t);

  await t.test("reads the same file again after an error", async (t) => {
    const folder = mkdtempSync(join(tmpdir(), "onnxbake-"));
    t.after(() => rmSync(folder, { recursive: true }));
    const path = join(folder, "mine.onnx");
    writeFileSync(path, "not yet");
    await field(page, "Bundle").setInputFiles(path);
    await alert(page, "mine.onnx is no ONNX file");
    copyFileSync(join(CASES, "tokens.onnx"), path);
    await load(page, path);
    assert.match(await page.locator("#about").innerText(), /^mine\.onnx · /);
  });

  await t.test("keeps what was typed, also past a bundle of another task", async () => {
    await fill(page, { Text: "My long text 😀" });
    await load(page, join(CASES, "answers.onnx"));
    await fill(page, { Question: "Who?", Context: "Ada won." });
    await load(page, join(CASES, "tokens.onnx"));
    assert.equal(await field(page, "Text").inputValue(), "My long text 😀");
    await load(page, join(CASES, "answers.onnx"));
    assert.equal(await field(page, "Question").inputValue(), "Who?");
    assert.equal(await field(page, "Context").inputValue(), "Ada won.");
  });
});

test("the demo page shows the defaults that are in effect", async (t) => {
  const page = await openPage(t);
  await load(page, join(FIXTURES, "defaults.onnx"));
  await page.getByText("More parameters").click();
  const search = ["do_sample", "num_beams", "length_penalty", "temperature", "top_k", "seed"];
  const [beams, sampling] = [
    ["default (no)", "4", "-1", "unused", "unused", "unused"],
    ["default (yes)", "1", "unused", "0.5", "50", "-1"],
  ];
  const lengths = ["max_length", "max_new_tokens", "min_length", "min_new_tokens"];
  const EXPECTED: [object, string[], string[]][] = [
    [{}, search, sampling],
    [{ num_beams: 2 }, ["do_sample", "length_penalty", "top_k"], ["default (no)", "-1", "unused"]],
    [{ temperature: 0 }, search.slice(0, 3), beams.slice(0, 3)],
    [{}, lengths, ["20", "see max_length", "10", "see min_length"]],
    [{ max_new_tokens: 9 }, ["max_length", "min_length"], ["see max_new_tokens", "10"]],
    [{ max_new_tokens: 8 }, ["min_length"], ["see max_new_tokens"]],
    [{ min_new_tokens: 30 }, ["max_length"], ["see min_new_tokens"]],
    [{}, ["stop", "suppress_tokens", "forced_bos_token_id"], ['"\\n", ", "', "none", "none"]],
  ];
  for (const [typed, names, expected] of EXPECTED) {
    await fill(page, typed);
    assert.deepEqual(await shown(page, ...names), expected, JSON.stringify(typed));
    for (const name of Object.keys(typed)) await field(page, name).clear();
  }
  await field(page, "do_sample").selectOption("no");
  assert.deepEqual(await shown(page, ...search.slice(1)), beams.slice(1));
});

/** The notes of the cards that the page makes for `found`. */
function notes(page: Page, found: CallResult): Promise<string[]> {
  return page.evaluate(
    async ({ found, module }) => {
      const { cards }: typeof import("../demo/results.js") = await import(module);
      return cards(found).map((card) => card.querySelector(".note")?.textContent ?? "");
    },
    { found, module: "/build/demo/results.js" },
  );
}

test("the cards of the demo page", async (t) => {
  const page = await openPage(t);

  await t.test("cut the excerpt around an answer between whole emoji", async () => {
    for (const emoji of ["😀", "👩‍👩‍👧‍👦", "🇳🇴"]) {
      const side = emoji.repeat(100);
      const [context, start] = [`${side} Ada ${side}`, side.length + 1];
      const answer = { answer: "Ada", score: 1, start, end: start + 3 };
      const [excerpt] = await notes(page, { answer, context });
      assert.match(String(excerpt), new RegExp(`^…(${emoji})+ Ada (${emoji})+…$`, "u"));
    }
  });

  await t.test("show enough digits to tell the scores of beams apart", async () => {
    const result = (caseNamed("t5: beams").results as Result[][])[0]?.[0] as Result;
    const scoresShown = async (...scores: number[]) => {
      const found = await notes(page, { results: scores.map((score) => ({ ...result, score })) });
      return found.map((note) => note.split("score ")[1]);
    };
    assert.deepEqual(await scoresShown(-0.5, -0.61234), ["-0.500", "-0.612"]);
    assert.deepEqual(await scoresShown(-0.000121, -0.000124), ["-0.000121", "-0.000124"]);
    assert.deepEqual(await scoresShown(-1.00001, -1.00002, -1.00002), [
      "-1.00001",
      "-1.00002",
      "-1.00002",
    ]);
  });
});
