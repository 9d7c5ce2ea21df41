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
import { alert, click, field, fill, heightOf, load, marked, outputs, status } from "./demo-page.js";
import { checkSpeechView } from "./demo-speech.js";
import { CASES, caseNamed, FIXTURES, PAIR } from "./expected.js";

/** Runs in the page, and returns WCAG's ratio. A canvas blends the mark with the card under it. */
function contrastOnCard(mark: Element): number {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d") as OffscreenCanvasRenderingContext2D;
  const luminanceAfter = (color: string) => {
    canvas.fillStyle = color;
    canvas.fillRect(0, 0, 1, 1);
    const [red = 0, green = 0, blue = 0] = Array.from(
      canvas.getImageData(0, 0, 1, 1).data,
      (byte) => (byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4),
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  luminanceAfter(getComputedStyle(mark.closest(".card") as Element).backgroundColor);
  const { backgroundColor, color } = getComputedStyle(mark);
  const both = [luminanceAfter(backgroundColor), luminanceAfter(color)];
  return Math.max(...both) / Math.min(...both);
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
    assert.equal(await field(page, "max_new_tokens").getAttribute("placeholder"), "256");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  });

  await t.test("shows the graph's error", async () => {
    await fill(page, { Text: "a", num_beams: 65 });
    await click(page, "Run");
    await alert(page, "num_beams must be from 1 to 64");
    assert.deepEqual(await marked(page), ["num_beams"]);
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

  await t.test("gives the marked answer a contrast of 4.5", async () => {
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      const contrast = await page.locator("mark").evaluate(contrastOnCard);
      assert(contrast >= 4.5, `it is ${contrast} in the ${colorScheme} scheme`);
    }
  });

  await t.test("asks for a question, and lets it grow with its text", async () => {
    await fill(page, { Question: "" });
    await click(page, "Run");
    await alert(page, "Type a question");
    const empty = await heightOf(page, "Question");
    await fill(page, { Question: "Who won the race? ".repeat(9) });
    assert((await heightOf(page, "Question")) > 2 * empty);
  });
});

test("the demo page with encoders", async (t) => checkEncoderViews(t, await openPage(t)));

test("the demo page with speech", async (t) => checkSpeechView(t, await openPage(t)));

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

/** The texts that `selector` finds in the cards that the page makes for `found`. */
function inCards(page: Page, found: CallResult, selector: string): Promise<string[]> {
  return page.evaluate(
    async ({ found, selector, module }) => {
      const { cards }: typeof import("../demo/results.js") = await import(module);
      const parts = cards(found).flatMap((card) => [...card.querySelectorAll(selector)]);
      return parts.map(({ textContent }) => textContent ?? "");
    },
    { found, selector, module: "/build/demo/results.js" },
  );
}

const notes = (page: Page, found: CallResult) => inCards(page, found, ".note");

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

  await t.test("mark a whole emoji, where a released bundle gives a part of one", async () => {
    const [key, text] = ["*\ufe0f\u20e3", "Press *\ufe0f\u20e3 to continue."];
    const parts = [6, 7, 8].map((start) => ({ start, end: start + 1, score: 1 }));
    for (const part of parts) {
      const answer = { ...part, answer: text.slice(part.start, part.end) };
      assert.deepEqual(await inCards(page, { answer, context: text }, ".output, mark"), [key, key]);
    }
    const entities = parts.map((part) => ({ ...part, label: "KEY", text: "" }));
    const found = { text, entities, truncated: [] };
    assert.deepEqual(await inCards(page, found, ".output, mark"), [text, key]);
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
