/** The CRC-32 of zlib, of bytes or of a file on disk, in constant memory. */

import { builtin, type OpenFile } from "./files.js";

const POLYNOMIAL = 0xedb88320;
const CHUNK_BYTES = 2 ** 20;

const crc32: (bytes: Uint8Array, before: number) => number =
  builtin?.("zlib").crc32 ?? portableCrc32;

/** Returns the CRC-32 of the bytes from `start` to the end. */
export async function crc32Of({ content }: OpenFile, start: number): Promise<number> {
  if (typeof content === "string") {
    const handle = await builtin("fs/promises").open(content);
    return crc32OnDisk(handle.fd, start).finally(() => handle.close());
  }
  let crc = 0;
  for (let at = start; at < content.length; at += CHUNK_BYTES) {
    crc = crc32(content.subarray(at, at + CHUNK_BYTES), crc);
  }
  return crc;
}

export async function crc32OnDisk(descriptor: number, start: number): Promise<number> {
  const read = builtin("util").promisify(builtin("fs").read);
  const chunk = new Uint8Array(CHUNK_BYTES);
  for (let at = start, crc = 0; ; ) {
    const { bytesRead } = await read(descriptor, chunk, 0, CHUNK_BYTES, at);
    if (!bytesRead) return crc;
    crc = crc32(chunk.subarray(0, bytesRead), crc);
    at += bytesRead;
  }
}

/** Entry `256 * zeros + byte` is what that byte adds to the CRC when so many bytes follow it. */
const TABLE = Int32Array.from({ length: 8 * 256 }, (_, index) => {
  let crc = index & 0xff;
  for (let bits = 8 * (1 + (index >> 8)); bits; bits--) crc = (crc >>> 1) ^ (crc & 1 && POLYNOMIAL);
  return crc;
});

/** A browser has no CRC-32 of its own. This is "slicing by 8", which takes eight bytes a step. */
export function portableCrc32(bytes: Uint8Array, before: number): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let [crc, at] = [~before, 0];
  for (; at + 8 <= bytes.length; at += 8) {
    crc = ofWord(view.getInt32(at, true) ^ crc, 4) ^ ofWord(view.getInt32(at + 4, true), 0);
  }
  for (; at < bytes.length; at++) crc = ofByte(crc ^ view.getUint8(at), 0) ^ (crc >>> 8);
  return ~crc >>> 0;
}

function ofWord(word: number, following: number): number {
  const low = ofByte(word, following + 3) ^ ofByte(word >>> 8, following + 2);
  return low ^ ofByte(word >>> 16, following + 1) ^ ofByte(word >>> 24, following);
}

function ofByte(byte: number, following: number): number {
  return TABLE[256 * following + (byte & 0xff)] as number;
}
