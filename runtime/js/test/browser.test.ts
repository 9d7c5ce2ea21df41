import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import type { Case, Outcome } from "./cases.js";
import { openPage } from "./chromium.js";
import { BUNDLES, caseNamed, casesOf, compare, PAIR } from "./expected.js";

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
  for (const bundle of ["portable.onnx", "portable-int4.onnx", "answers.onnx"]) {
    const cases = casesOf(bundle);
    await compare(t, cases, await outcomes(page, WEBGPU, `cases/${bundle}`, cases));
  }
  await t.test("says how to bake for it", () =>
    assert.rejects(outcomes(page, WEBGPU, "cases/tokens.onnx", []), /bake with --portable/),
  );
});
