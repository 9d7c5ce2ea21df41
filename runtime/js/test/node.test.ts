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
  OLD_INT4,
  ONE_THREAD,
  SPEECH_CASES,
  STREAM_BUNDLES,
  streamCasesOf,
  TOOL_BUNDLES,
  toolCasesOf,
} from "./expected.js";
import { passesOrIsListed } from "./faults.js";
import * as speech from "./speech-cases.js";
import { replayed } from "./stream-cases.js";
import * as tools from "./tool-cases.js";

const PROCESSOR = process.arch === "x64" ? "x86" : process.arch;

for (const bundle of BUNDLES) {
  test(`onnxruntime-node runs ${bundle}`, async (t) => {
    const cases = casesOf(bundle);
    await passesOrIsListed(bundle, PROCESSOR, async () =>
      compare(t, cases, await outcomes(ort, join(CASES, bundle), cases)),
    );
  });
}

test("onnxruntime-node runs an int4 bundle of 0.1.0", (t) => {
  const { path, cases } = OLD_INT4;
  return passesOrIsListed(path, PROCESSOR, async () =>
    compare(t, cases, await outcomes(ort, path, cases)),
  );
});

for (const bundle of STREAM_BUNDLES) {
  test(`onnxruntime-node runs ${bundle}`, async (t) => {
    t.mock.method(console, "warn", () => {}); // Some cases are truncated on purpose.
    const cases = streamCasesOf(bundle);
    const found = () => replayed(ort, join(CASES, bundle), cases, { session: ONE_THREAD });
    await passesOrIsListed(bundle, PROCESSOR, async () => compareStreams(t, cases, await found()));
  });
}

for (const bundle of TOOL_BUNDLES) {
  test(`onnxruntime-node runs ${bundle}`, async (t) => {
    const cases = toolCasesOf(bundle);
    const found = await tools.replayed(ort, join(CASES, bundle), cases, { session: ONE_THREAD });
    await compareStreams(t, cases, found);
  });
}

test("onnxruntime-node transcribes", async (t) => {
  t.mock.method(console, "warn", () => {}); // Some cases are cut short on purpose.
  const source = join(CASES, "whisper.onnx");
  const found = await speech.replayed(ort, source, SPEECH_CASES, { session: ONE_THREAD });
  await compareStreams(t, SPEECH_CASES, found);
});
