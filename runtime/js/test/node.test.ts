import { join } from "node:path";
import { test } from "node:test";
import * as ort from "onnxruntime-node";
import { outcomes } from "./cases.js";
import {
  BUNDLES,
  CASES,
  casesOf,
  compare,
  compareStreams,
  ONE_THREAD,
  STREAM_BUNDLES,
  streamCasesOf,
} from "./expected.js";
import { passesOrIsListed } from "./faults.js";
import { replayed } from "./stream-cases.js";

const PROCESSOR = process.arch === "x64" ? "x86" : process.arch;

for (const bundle of BUNDLES) {
  test(`onnxruntime-node runs ${bundle}`, async (t) => {
    const cases = casesOf(bundle);
    await passesOrIsListed(bundle, PROCESSOR, async () =>
      compare(t, cases, await outcomes(ort, join(CASES, bundle), cases)),
    );
  });
}

for (const bundle of STREAM_BUNDLES) {
  test(`onnxruntime-node runs ${bundle}`, async (t) => {
    t.mock.method(console, "warn", () => {}); // Some cases are truncated on purpose.
    const cases = streamCasesOf(bundle);
    const found = () => replayed(ort, join(CASES, bundle), cases, { session: ONE_THREAD });
    await passesOrIsListed(bundle, PROCESSOR, async () => compareStreams(t, cases, await found()));
  });
}
