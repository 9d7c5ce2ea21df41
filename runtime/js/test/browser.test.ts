import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import type { Case, Outcome } from "./cases.js";
import { openPage } from "./chromium.js";
import { BUNDLES, caseNamed, casesOf, compare, PAIR, TOO_MUCH } from "./expected.js";

const DEFAULT = "/ort/ort.bundle.min.mjs";
const WEBGPU = "/ort/ort.webgpu.bundle.min.mjs";

function outcomes(page: Page, entry: string, url: string, cases: Case[]): Promise<Outcome[]> {
  const call = { entry, url, cases, shared: "/build/test/cases.js" };
  return page.evaluate(async ({ entry, url, cases, shared }) => {
    const { outcomes }: typeof import("./cases.js") = await import(shared);
    const ort = await import(entry);
    return outcomes(ort, url, cases, { session: { executionProviders: ["wasm"] } });
  }, call);
}

test("onnxruntime-web", async (t) => {
  const page = await openPage(t);
  for (const bundle of BUNDLES) {
    const cases = casesOf(bundle);
    await compare(t, cases, await outcomes(page, DEFAULT, `cases/${bundle}`, cases));
  }
  await t.test("fetches the data file beside a bundle", async (t) => {
    const [url, cases] = [`fixtures/${encodeURIComponent(PAIR)}`, [caseNamed("answers: answers")]];
    await compare(t, cases, await outcomes(page, DEFAULT, url, cases));
  });
  await t.test("names a URL that leads nowhere", () =>
    assert.rejects(outcomes(page, DEFAULT, "no.onnx", []), /cannot read no.onnx \(HTTP status 404/),
  );
});

test("onnxruntime-web/webgpu, on its wasm provider", async (t) => {
  const page = await openPage(t);
  for (const bundle of [
    "portable.onnx",
    "portable-int4.onnx",
    "answers.onnx",
    "released-portable.onnx",
    "released-answers.onnx",
  ]) {
    const cases = casesOf(bundle);
    await compare(t, cases, await outcomes(page, WEBGPU, `cases/${bundle}`, cases));
  }
  await t.test("says how to bake for it", () =>
    assert.rejects(outcomes(page, WEBGPU, "cases/tokens.onnx", []), /bake with --portable/),
  );
});

test("onnxruntime-web says when its memory runs out", async (t) => {
  const page = await openPage(t);
  // WebAssembly's memory may then grow to 128 MiB, where the real 4 GiB would take long to fill.
  await page.evaluate(() => {
    WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
      construct: (Memory, [descriptor]) => new Memory({ ...descriptor, maximum: 2048 }),
    });
  });
  await assert.rejects(outcomes(page, DEFAULT, "fixtures/large.onnx", []), TOO_MUCH.loading);

  const small = caseNamed("t5: one text");
  const texts = { ...small.texts, text: [TOO_MUCH.text] };
  const cases = [{ ...small, texts, parameters: TOO_MUCH.options }, small];
  const [failed, ...later] = await outcomes(page, DEFAULT, "cases/t5.onnx", cases);
  assert.match(String(failed?.error), TOO_MUCH.calling);
  await compare(t, [small], later);
});
