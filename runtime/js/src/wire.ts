/** Reads enough of protobuf's wire format to walk through an ONNX file and skip its weights. */

import type { OpenFile } from "./files.js";

const [VARINT, LENGTH_DELIMITED] = [0, 2];
const LONGEST_VARINT = 10;

/** The offsets in a file of a string or a message. */
export interface Span {
  start: number;
  end: number;
}

export interface Field extends Span {
  number: number;
  /** The offset of the field's tag, which comes before `start`. */
  tagStart: number;
}

/**
 * Yields the length-delimited fields of one message. Their content is skipped, not read.
 * It throws a `RangeError` if the message is damaged.
 */
export function* fields(file: OpenFile, { start: at, end }: Span): Generator<Field> {
  function varint(): number {
    const bytes = file.read(at, Math.min(at + LONGEST_VARINT, end));
    const length = bytes.findIndex((byte) => byte < 0x80) + 1;
    if (!length) throw new RangeError(`no varint at byte ${at}`);
    at += length;
    return bytes.subarray(0, length).reduceRight((sum, byte) => sum * 0x80 + (byte & 0x7f), 0);
  }

  while (at < end) {
    const [tagStart, tag, length] = [at, varint(), varint()];
    const [number, wireType] = [tag >>> 3, tag & 7];
    if (number > 0 && wireType === VARINT) continue;
    if (!number || wireType !== LENGTH_DELIMITED || at + length > end) {
      throw new RangeError(`no field before byte ${at}`);
    }
    yield { number, tagStart, start: at, end: at + length };
    at += length;
  }
}

/** Encodes a field that holds a string or a message, in parts. Its number must be under 16. */
export function lengthDelimited(number: number, content: Uint8Array[]): Uint8Array[] {
  const head = [(number << 3) | LENGTH_DELIMITED];
  let size = content.reduce((sum, { length }) => sum + length, 0);
  for (; size >= 0x80; size >>>= 7) head.push((size & 0x7f) | 0x80);
  return [Uint8Array.of(...head, size), ...content];
}
