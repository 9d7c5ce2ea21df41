/** The demo page's views of embed, rerank, classify and entities. `demo.test.ts` runs these. */

import assert from "node:assert/strict";
import { join } from "node:path";
import type { TestContext } from "node:test";
import type { Page } from "playwright-core";
import type { Classification, ClassifyOptions, Entity } from "../src/index.js";
import { alert, click, field, fill, load, marked, outputs } from "./demo-page.js";
import { CASES, caseNamed } from "./expected.js";

const MARKUP = "<b>a</b>";

export async function checkEncoderViews(t: TestContext, page: Page): Promise<void> {
  const run = async (values: object) => {
    await fill(page, values);
    await click(page, "Run");
    return outputs(page);
  };
  const figures = () => page.locator(".bars .note").allTextContents();

  await t.test("compares lines with the first, under the chosen prompt", async () => {
    const { texts, results } = caseNamed("embed: a cleared prompt");
    const [first = [], second = []] = results as number[][];
    const cosine = first.reduce((sum, value, at) => sum + value * Number(second[at]), 0);
    await load(page, join(CASES, "embed.onnx"));
    await click(page, "Run");
    await alert(page, "Type a text on each line");
    assert.equal(
      await field(page, "prompt").locator("option").first().innerText(),
      "default (query)",
    );
    await field(page, "prompt").selectOption("no prompt");
    const lines = texts.text.slice(0, 2);
    assert.deepEqual(await run({ "Texts, one a line": lines.join("\n\n") }), lines);
    assert.deepEqual(await figures(), ["1.000", cosine.toFixed(3)]);
  });

  await t.test("ranks lines, shows markup as text, and says which line was cut", async () => {
    const lines = ["the café", MARKUP, "a ".repeat(60)];
    await load(page, join(CASES, "rerank-int8.onnx"));
    await click(page, "Run");
    await alert(page, "Type a query");
    assert.deepEqual(await marked(page), ["query"]);
    const ranked = await run({ Query: "Who?", "Texts, one a line": lines.join("\n") });
    assert.deepEqual(ranked.toSorted(), lines.toSorted());
    const shown = await figures();
    const scores = shown.map((figure) => Number(figure.split(" ").at(-1)));
    assert.deepEqual(
      scores,
      scores.toSorted((a, b) => b - a),
    );
    assert.deepEqual(
      ranked.filter((_, at) => shown[at]?.includes("was cut")),
      [lines[2]],
    );
  });

  await t.test("shows the scores of a pair's labels, best first", async () => {
    const { texts, results } = caseNamed("classify: pairs");
    const { scores } = (results as Classification[])[0] as Classification;
    const expected = Object.entries(scores).sort((a, b) => b[1] - a[1]);
    await load(page, join(CASES, "classify.onnx"));
    await click(page, "Run");
    await alert(page, "Type a text first");
    assert.deepEqual([await marked(page), await figures()], [["text"], []]);
    const typed = {
      Text: texts.text[0],
      "Second text, if the model takes pairs": texts.text_pair?.[0],
    };
    assert.deepEqual(
      await run(typed),
      expected.map(([label]) => label),
    );
    assert.deepEqual(
      await figures(),
      expected.map(([, score]) => score.toFixed(3)),
    );
  });

  await t.test("scores the labels that are typed, each alone if asked", async () => {
    const { texts, parameters, results } = caseNamed("classify-zero-shot: several may be true");
    const { labels, hypothesis_template } = parameters as ClassifyOptions;
    const { scores } = (results as Classification[])[0] as Classification;
    const expected = Object.entries(scores).sort((a, b) => b[1] - a[1]);
    await load(page, join(CASES, "classify-zero-shot.onnx"));
    await fill(page, { Text: texts.text[0] });
    await click(page, "Run");
    await alert(page, "Type a label on each line");
    await field(page, "multi_label").selectOption("yes");
    assert.deepEqual(
      await run({ "Labels, one a line": labels?.join(" \n\n"), hypothesis_template }),
      expected.map(([label]) => label),
    );
    assert.deepEqual(
      await figures(),
      expected.map(([, score]) => score.toFixed(3)),
    );
  });

  await t.test("marks entities, and leaves the text as it is", async () => {
    const { texts, results } = caseNamed("entities: texts");
    await load(page, join(CASES, "entities.onnx"));
    assert.deepEqual(await run({ Text: texts.text[1] }), [texts.text[1]]);
    const marks = await page
      .locator("mark")
      .evaluateAll((all) => all.map((mark) => [mark.dataset.label, mark.textContent]));
    assert.deepEqual(
      marks,
      (results as Entity[][])[1]?.map(({ label, text }) => [label, text]),
    );
    assert.deepEqual(await run({ Text: MARKUP }), [MARKUP]);
  });
}
