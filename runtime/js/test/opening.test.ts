import assert from "node:assert/strict";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import * as ort from "onnxruntime-node";
import { Bundle, type Source } from "../src/index.js";
import { outcomes } from "./cases.js";
import { CASES, caseNamed, casesOf, compare, FIXTURES, PAIR } from "./expected.js";
import { scratch } from "./files.js";

const TOKENS = join(CASES, "tokens.onnx");
const bytes = readFileSync(TOKENS);
const pair = join(FIXTURES, PAIR);

function edited(from: string, to: string): Uint8Array {
  const copy = Buffer.from(bytes);
  copy.write(to, copy.lastIndexOf(from));
  return copy;
}

const SOURCES = {
  "a file URL": pathToFileURL(TOKENS),
  "a Blob": new Blob([bytes]),
  "an ArrayBuffer": new Uint8Array(bytes).buffer,
  "a part of a buffer": Buffer.concat([Buffer.alloc(3), bytes]).subarray(3),
};
for (const [name, source] of Object.entries(SOURCES)) {
  test(`opens ${name}`, async (t) => {
    const cases = casesOf("tokens.onnx");
    await compare(t, cases, await outcomes(ort, source, cases));
  });
}

const REFUSED: [Source, RegExp][] = [
  ["nowhere.onnx", /^cannot read nowhere.onnx \(ENOENT/],
  [CASES, /\(not a file\)/],
  [join(CASES, "cases.json"), /is no ONNX file/],
  [edited("onnxbake\x12", "whatever"), /is no bundle/],
  [edited('"format": 1', '"format": 2'), /newer format 2, .* up to 1: upgrade onnxbake$/],
  [
    edited('"tokenizer": "graph", "source_lang"', '"tokenizer": "extensions", "s_lang"'),
    /--tokenizer graph$/,
  ],
  [readFileSync(pair), /needs a pair #1.onnx.data: give that file too/],
];
for (const [source, message] of REFUSED) {
  test(`refuses with ${message}`, () =>
    assert.rejects(Bundle.open(ort, source, { checksum: false }), {
      name: "BundleError",
      message,
    }));
}

test("reads strings where a bundle has no bytes", async (t) => {
  const cases = [caseNamed("t5: beams")];
  await compare(t, cases, await outcomes(ort, join(FIXTURES, "strings.onnx"), cases));
});

test("a data file is found beside a path, or given with bytes", async (t) => {
  const [cases, data] = [[caseNamed("answers: answers")], readFileSync(`${pair}.data`)];
  await compare(t, cases, await outcomes(ort, pair, cases));
  await compare(t, cases, await outcomes(ort, readFileSync(pair), cases, { data }));
});

test("a data file that is missing, cut short or of another bake is refused", async (t) => {
  const [copy, data] = [join(scratch(t), PAIR), readFileSync(`${pair}.data`)];
  copyFileSync(pair, copy);
  await assert.rejects(Bundle.open(ort, copy), /cannot read .*\.onnx\.data/);
  for (const wrong of [data.subarray(1), Buffer.from(data).fill("x", data.length - 1)]) {
    writeFileSync(`${copy}.data`, wrong);
    await assert.rejects(Bundle.open(ort, copy), /cut short or of another bake/);
  }
});
