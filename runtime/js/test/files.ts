/** Makes the copies of bundles that tests damage, edit or write to. */

import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { openFile } from "../src/files.js";
import type { Metadata } from "../src/index.js";
import { readMetadata } from "../src/metadata.js";
import { lengthDelimited } from "../src/wire.js";

/** Returns a folder that is removed when the test ends. */
export function scratch(t: TestContext): string {
  const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "onnxbake-")));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

/** Returns a copy with one bit changed. */
export function flipped(bytes: Uint8Array, at = bytes.length >> 1): Buffer<ArrayBuffer> {
  const copy = Buffer.from(bytes);
  copy.writeUInt8(copy.readUInt8(at) ^ 1, at);
  return copy;
}

export async function metadataOf(path: string): Promise<Metadata> {
  return readMetadata(await openFile(path));
}

/** Returns the bundle behind an entry of other metadata, which the wrapper finds first. */
export async function withMetadata(path: string, changes: object): Promise<Buffer> {
  const value = JSON.stringify({ ...(await metadataOf(path)), ...changes });
  const entry = ["onnxbake", value].flatMap((text, at) =>
    lengthDelimited(at + 1, [Buffer.from(text)]),
  );
  return Buffer.concat([...lengthDelimited(14, entry), fs.readFileSync(path)]);
}
