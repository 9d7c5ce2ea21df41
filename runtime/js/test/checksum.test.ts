/** A damaged file is refused before ONNX Runtime sees it, however it is opened. */

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { type TestContext, test } from "node:test";
import { pathToFileURL } from "node:url";
import { crc32 } from "node:zlib";
import { serve } from "../demo/server.js";
import { portableCrc32 } from "../src/crc32.js";
import { Bundle, type OpenOptions, type Source } from "../src/index.js";
import { CASES, FIXTURES, PAIR } from "./expected.js";
import { flipped, scratch } from "./files.js";
import { REACHED, standIn } from "./stand-in.js";

const DAMAGED = {
  name: "BundleError",
  message: /is damaged or cut short \(.*\): download or copy it again$/,
};
const read = (name: string, folder = CASES) => fs.readFileSync(join(folder, name));
/** The first is longer than a chunk of the checksum. */
const [current, released] = [read("qwen2.onnx"), read("released-tokens.onnx")];

const open = (source: Source, options?: OpenOptions) => Bundle.open(standIn(), source, options);

/** Returns every way to open these bytes. `data` is those of the data file, if there is one. */
async function ways(t: TestContext, bytes: Buffer, data?: Buffer) {
  const path = join(scratch(t), PAIR);
  fs.writeFileSync(path, bytes);
  if (data) fs.writeFileSync(`${path}.data`, data);
  const { server, url } = await serve(0, { "/files/": dirname(path) });
  t.after(() => server.close());
  const blob = (content: Buffer) => new Blob([new Uint8Array(content)]);
  return [
    [path, {}],
    [path, { weights: "mapped" }],
    [pathToFileURL(path), {}],
    [new URL(`files/${encodeURIComponent(PAIR)}`, url), {}],
    [bytes, { data }],
    [blob(bytes), { data: data && blob(data) }],
  ] satisfies [Source, OpenOptions][];
}

test("a changed bit is refused, unless the checksum is skipped", async (t) => {
  for (const [source, options] of await ways(t, flipped(current))) {
    await assert.rejects(open(source, options), DAMAGED);
    await assert.rejects(open(source, { ...options, checksum: false }), REACHED);
  }
  for (const [source, options] of await ways(t, current)) {
    await assert.rejects(open(source, options), REACHED);
  }
});

test("a changed bit in a data file is refused, unless the checksum is skipped", async (t) => {
  const [bundle, data] = [read(PAIR, FIXTURES), read(`${PAIR}.data`, FIXTURES)];
  for (const [source, options] of await ways(t, bundle, flipped(data))) {
    await assert.rejects(open(source, options), /onnx\.data is damaged/);
    await assert.rejects(open(source, { ...options, checksum: false }), REACHED);
  }
});

test("damage to the metadata, or to either end, is called damage", async () => {
  const format = current.lastIndexOf('"format": 1') + '"format'.length - 1;
  for (const at of [64, format, current.length - 1]) {
    await assert.rejects(open(flipped(current, at)), DAMAGED);
  }
  await assert.rejects(open(Buffer.concat([current, Buffer.of(8, 10)])), DAMAGED);
});

for (const [name, whole] of Object.entries({ current, released })) {
  test(`a ${name} bundle that is cut or filled with zeros needs no checksum to be refused`, async (t) => {
    const ends = [0, 30, whole.length >> 1];
    const cut = [...ends, whole.length - 1].map((end) => whole.subarray(0, end));
    for (const bytes of [...cut, ...ends.map((end) => Buffer.from(whole).fill(0, end))]) {
      for (const [source, options] of await ways(t, bytes)) {
        await assert.rejects(open(source, { ...options, checksum: false }), DAMAGED);
      }
    }
  });
}

test("a gigabyte of zeros is refused after one read", async (t) => {
  const path = join(scratch(t), "zeros.onnx");
  fs.writeFileSync(path, "");
  fs.truncateSync(path, 2 ** 30);
  const reads = [t.mock.method(fs, "readSync"), t.mock.method(fs, "read")];
  await assert.rejects(open(path), DAMAGED);
  assert.deepEqual(
    reads.map(({ mock }) => mock.callCount()),
    [1, 0],
  );
});

test("a download that breaks off is called cut short", async (t) => {
  const server = createServer((_, response) => {
    response.writeHead(200, { "Content-Length": current.length });
    response.write(current.subarray(0, 1000), () => response.socket?.end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const { port } = server.address() as AddressInfo;
  await assert.rejects(open(new URL(`http://127.0.0.1:${port}/`)), DAMAGED);
});

test("only false skips the checksum", () =>
  assert.rejects(open(current, { checksum: "no" } as object), /true or false, not "no"/));

test("the browser's CRC-32 is zlib's, at any length and offset", () => {
  const bytes = randomBytes(2 ** 14);
  for (let start = 0; start < 20; start++) {
    for (const part of [bytes.subarray(start), bytes.subarray(3, 3 + start)]) {
      assert.equal(portableCrc32(part, crc32(bytes)), crc32(part, crc32(bytes)));
    }
  }
});
