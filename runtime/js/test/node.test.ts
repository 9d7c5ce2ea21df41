import { join } from "node:path";
import { test } from "node:test";
import * as ort from "onnxruntime-node";
import { outcomes } from "./cases.js";
import { BUNDLES, CASES, casesOf, compare } from "./expected.js";

for (const bundle of BUNDLES) {
  test(`onnxruntime-node runs ${bundle}`, async (t) => {
    const cases = casesOf(bundle);
    await compare(t, cases, await outcomes(ort, join(CASES, bundle), cases));
  });
}
