/** Recognizes a damaged or cut file, before ONNX Runtime sees it. docs/safety.md has the format. */

import { crc32Of } from "./crc32.js";
import { BundleError, damaged } from "./errors.js";
import type { OpenFile } from "./files.js";
import { fields } from "./wire.js";

const HEADER_BYTES = 64;
const HEADER_START = "\x08\x0a\x72\x3c\x0a\x11onnxbake_checksum\x12\x27";
const HEADER_VALUE = /^crc32=([0-9a-f]{8}) bytes=([0-9]{18})$/;
/** An ONNX file starts with the tag of its IR version. */
const FIRST_BYTE = 0x08;

/** The CRC-32 of a file's bytes from `start` to the end. */
export interface Checksum {
  start: number;
  crc32: number;
}

/** A file, with the checksum that its bake stored. A bundle from before 0.3.0 has none. */
export type StoredFile = OpenFile & { readonly checksum: Checksum | undefined };

/** Checks a bundle's size and its outermost fields, which takes a few small reads. */
export function checkOutline(file: OpenFile): StoredFile {
  const start = file.read(0, Math.min(HEADER_BYTES, file.size));
  const header = String.fromCharCode(...start);
  const hasHeader = header.startsWith(HEADER_START);
  const [, digits, size] =
    (hasHeader && HEADER_VALUE.exec(header.slice(HEADER_START.length))) || [];
  if (size && Number(size) !== file.size) {
    throw damaged(file.name, `it has ${file.size} bytes of ${Number(size)}`);
  }
  if (!file.size) throw damaged(file.name, "it is empty");
  try {
    for (const _ of fields(file, { start: 0, end: file.size }));
  } catch (cause) {
    if (start[0] === FIRST_BYTE || start.every((byte) => !byte)) {
      throw damaged(file.name, "its ONNX structure is broken", cause);
    }
    const cure = "make a bundle with `onnxbake build MODEL -o FILE`";
    throw new BundleError(`${file.name} is no ONNX file: ${cure}`, { cause });
  }
  return { ...file, checksum: checksumFrom(HEADER_BYTES, digits) };
}

/** `digits` are hexadecimal, if there are any. */
export function checksumFrom(start: number, digits: unknown): Checksum | undefined {
  return typeof digits === "string" ? { start, crc32: Number.parseInt(digits, 16) } : undefined;
}

/** Reads the whole file, if it has a checksum. */
export async function checkContent(file: StoredFile): Promise<void> {
  if (file.checksum && file.checksum.crc32 !== (await crc32Of(file, file.checksum.start))) {
    throw damaged(file.name, "its checksum does not match");
  }
}
