/** onnxruntime-node can map the weights of a bundle that is opened by its path. */

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { type TestContext, test } from "node:test";
import * as ort from "onnxruntime-node";
import { Bundle } from "../src/index.js";
import { recordCalls } from "./calls.js";
import { CASES, caseNamed, FIXTURES, PAIR } from "./expected.js";
import { flipped, scratch } from "./files.js";

const skip = process.platform !== "linux" && "/proc is Linux's";
const weights = "mapped";
const { texts, results } = caseNamed("tokens: tokens");

/** Returns the path of a copy of a bundle, in a folder of its own. */
function copy(t: TestContext, name = "tokens.onnx"): string {
  const path = join(scratch(t), "明天 #1.onnx");
  fs.copyFileSync(join(CASES, name), path);
  return path;
}

const isMapped = (path: string) => fs.readFileSync("/proc/self/maps", "utf8").includes(path);
const isOpen = (path: string) =>
  fs
    .readdirSync("/proc/self/fd")
    .map((descriptor) => `/proc/self/fd/${descriptor}`)
    .some((link) => fs.existsSync(link) && fs.readlinkSync(link) === path);

test("a file is mapped through a link in another folder, until release", { skip }, async (t) => {
  // It needs weights, because ONNX Runtime makes its own copy of a tokenizer's tables.
  const [path, link] = [copy(t, "embed.onnx"), `${copy(t)}.link`];
  fs.symlinkSync(path, link);
  const copied = await Bundle.open(ort, path);
  assert.deepEqual([isMapped(path), isOpen(path)], [false, false]);
  const bundle = await Bundle.open(ort, link, { weights });
  assert.deepEqual(await bundle.embed("the café"), await copied.embed("the café"));
  assert.deepEqual([isMapped(path), isOpen(path)], [true, true]);
  await bundle.release();
  assert.deepEqual([isMapped(path), isOpen(path)], [false, false]);
});

test("a file that ONNX Runtime refuses is closed again", { skip }, async (t) => {
  const path = copy(t);
  const session = { executionMode: "nohow" as never };
  await assert.rejects(Bundle.open(ort, path, { weights, session }), /cannot load/);
  assert(!isOpen(path));
});

test("a data file is always mapped, so a write to it is an error too", async (t) => {
  const path = copy(t, "released-pair.onnx");
  const data = join(dirname(path), "released-pair.onnx.data");
  fs.copyFileSync(join(CASES, "released-pair.onnx.data"), data);
  const bundle = await Bundle.open(ort, path);
  fs.truncateSync(data);
  await assert.rejects(bundle.answer("Who?", "Ada"), /\.data was written to while it was open/);
});

test("a write to the open file is an error, where it could end the process", async (t) => {
  const path = copy(t);
  const bundle = await Bundle.open(ort, path, { weights });
  fs.truncateSync(path);
  await assert.rejects(bundle.tokenize("a"), {
    name: "BundleError",
    message: `${path} was written to while it was open: open it again, and next time rename the new file over the old one`,
  });
});

/** Overwrites the file in place, if there are `bytes`, and gives it a new time. */
function touch(path: string, bytes?: Uint8Array): void {
  if (bytes) fs.writeFileSync(path, bytes, { flag: "r+" });
  const later = fs.statSync(path).mtimeMs / 1000 + 60;
  fs.utimesSync(path, later, later);
}

for (const name of ["tokens.onnx", "released-tokens.onnx"]) {
  test(`a new time on ${name} costs one reading, and only new content is an error`, async (t) => {
    const path = copy(t, name);
    const bundle = await Bundle.open(ort, path, { weights });
    const ids = await bundle.tokenize("a");
    touch(path);
    assert.deepEqual(await bundle.tokenize("a"), ids);
    const read = t.mock.method(process.getBuiltinModule("fs"), "read");
    await bundle.tokenize("a");
    assert.equal(read.mock.callCount(), 0);
    touch(path, flipped(fs.readFileSync(path)));
    for (const text of ["a", "b"]) await assert.rejects(bundle.tokenize(text), /was written to/);
  });
}

test("a data file may be touched too, but not changed", async (t) => {
  const path = join(scratch(t), PAIR);
  for (const end of ["", ".data"]) fs.copyFileSync(join(FIXTURES, PAIR + end), path + end);
  const bundle = await Bundle.open(ort, path, { checksum: false });
  const answer = await bundle.answer("Who?", "Ada");
  touch(`${path}.data`);
  assert.deepEqual(await bundle.answer("Who?", "Ada"), answer);
  touch(`${path}.data`, flipped(fs.readFileSync(`${path}.data`)));
  await assert.rejects(bundle.answer("Who?", "Ada"), /\.data was written to/);
});

test("with no checksum at all, a new time has to count as a write", async (t) => {
  const path = copy(t, "released-tokens.onnx");
  const bundle = await Bundle.open(ort, path, { weights, checksum: false });
  touch(path);
  await assert.rejects(bundle.tokenize("a"), /or touched .* without checksum: false$/);
});

test("a write during a call discards its result", async (t) => {
  const path = copy(t);
  const bundle = await Bundle.open(ort, path, { weights });
  recordCalls(t).push = () => {
    touch(path, flipped(fs.readFileSync(path)));
    return 0;
  };
  await assert.rejects(bundle.tokenize("a"), /was written to/);
});

test("another file may be renamed over the open one", async (t) => {
  const path = copy(t);
  const bundle = await Bundle.open(ort, path, { weights });
  fs.writeFileSync(`${path}.new`, "something else");
  fs.renameSync(`${path}.new`, path);
  assert.deepEqual(await bundle.tokenize(texts.text), results);
});

test("the caller's extra options reach ONNX Runtime", async (t) => {
  const session = { extra: { session: { load_model_format: "ORT" } } };
  await assert.rejects(
    Bundle.open(ort, copy(t), { weights, session }),
    /ORT model verification failed/,
  );
});

test("by default, the file may be overwritten while the bundle is open", async (t) => {
  const path = copy(t);
  const bundle = await Bundle.open(ort, path);
  fs.writeFileSync(path, "something else");
  assert.deepEqual(await bundle.tokenize(texts.text), results);
});

test("what cannot be mapped is refused", async (t) => {
  const [path, session] = [copy(t), { optimizedModelFilePath: copy(t) }];
  await assert.rejects(Bundle.open(ort, path, { weights, session }), /an optimized copy/);
  await assert.rejects(Bundle.open(ort, fs.readFileSync(path), { weights }), /from a path/);
  await assert.rejects(Bundle.open(ort, path, { weights: true } as object), /"mapped", not true/);
});
