/** What the shared cases cannot say about `transcribe`: its sources, its signal and its refusals. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, mock, test } from "node:test";
import { pathToFileURL } from "node:url";
import * as ort from "onnxruntime-node";
import { type Audio, Bundle, type TranscribeOptions } from "../src/index.js";
import { CASES, ONE_THREAD, SPEECH_CASES } from "./expected.js";

mock.method(console, "warn", () => {}); // The tiny model often runs into its limit.
const bundle = await Bundle.open(ort, join(CASES, "whisper.onnx"), { session: ONE_THREAD });
after(() => bundle.release());

const samplesOf = (file = "") =>
  new Float32Array(new Uint8Array(readFileSync(join(CASES, file))).buffer);
const clean = SPEECH_CASES.find(({ wav, transcript }) => wav && transcript) ?? assert.fail();
const path = join(CASES, String(clean.wav));
const long = samplesOf(SPEECH_CASES.find(({ name }) => name === "several windows")?.samples);

test("a path, a URL, a Blob and 16-bit samples give the same transcript", async () => {
  const integers = Int16Array.from(samplesOf(clean.samples), (sample) => sample * 2 ** 15);
  for (const audio of [path, pathToFileURL(path), new Blob([readFileSync(path)]), integers]) {
    assert.deepEqual(await bundle.transcribe(audio), clean.transcript);
  }
});

test("a signal ends a stream at its next pause", async () => {
  const stopper = new AbortController();
  const stream = bundle.transcribeStream(long, { signal: stopper.signal });
  await assert.rejects(
    async () => {
      for await (const _ of stream) stopper.abort();
    },
    { name: "AbortError" },
  );
  assert(stream.position > 0 && stream.position < Number(stream.duration));
  assert.equal(stream.result, undefined);
});

for (const [audio, options, message] of [
  ["no.wav", {}, /^cannot read no.wav/],
  [[0.1, 0.2], {}, /^audio must be one recording/],
  [new Float64Array(9), {}, /^audio must be one recording/],
  [path, { sampling_rate: 8000 }, /^sampling_rate is given as 8000, but the audio says 16000/],
  [path, { chunk_windows: 1 }, /^chunk_windows is only for a stream/],
  [path, "de", /^the options must be an object/],
  [Float32Array.of(0, Number.NaN), {}, /NaN/],
] as [Audio, TranscribeOptions, RegExp][]) {
  test(`transcribe refuses with ${message}`, () =>
    assert.rejects(bundle.transcribe(audio, options), { name: "InputError", message }));
}
