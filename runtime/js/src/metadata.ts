/** Reads a bundle's metadata from its protobuf, as ONNX Runtime's JavaScript API hides it. */

import { BundleError } from "./errors.js";
import type { OpenFile } from "./files.js";
import type { Metadata } from "./types.js";

const FORMAT = 1;
const METADATA_PROPS = 14;
const [VARINT, LENGTH_DELIMITED] = [0, 2];
const LONGEST_VARINT = 10;

interface Field {
  number: number;
  start: number;
  end: number;
}

export function readMetadata(file: OpenFile): Metadata {
  const cure = "make one with `onnxbake build MODEL -o FILE`";
  let metadata: Metadata | undefined;
  try {
    metadata = JSON.parse(property(file, "onnxbake") ?? "null");
  } catch (cause) {
    throw new BundleError(`${file.name} is no ONNX file, or is cut short: ${cure}`, { cause });
  }
  if (typeof metadata?.format !== "number") {
    throw new BundleError(`${file.name} is no bundle: ${cure}`);
  }
  if (metadata.format > FORMAT) {
    const formats = `format ${metadata.format}, and this onnxbake reads up to ${FORMAT}`;
    throw new BundleError(`${file.name} is a bundle of the newer ${formats}: upgrade onnxbake`);
  }
  return metadata;
}

function property(file: OpenFile, wanted: string): string | undefined {
  const text = ({ start, end }: Field) => new TextDecoder().decode(file.read(start, end));
  for (const { number, start, end } of fields(file, 0, file.size)) {
    if (number !== METADATA_PROPS) continue;
    const [key, value] = fields(file, start, end);
    if (key && value && text(key) === wanted) return text(value);
  }
  return undefined;
}

/** Yields the length-delimited fields of one message. Their content is skipped, not read. */
function* fields(file: OpenFile, at: number, end: number): Generator<Field> {
  function varint(): number {
    const bytes = file.read(at, Math.min(at + LONGEST_VARINT, end));
    const length = bytes.findIndex((byte) => byte < 0x80) + 1;
    if (!length) throw new RangeError(`no varint at byte ${at}`);
    at += length;
    return bytes.subarray(0, length).reduceRight((sum, byte) => sum * 0x80 + (byte & 0x7f), 0);
  }

  while (at < end) {
    const [tag, length] = [varint(), varint()];
    const [number, wireType] = [tag >>> 3, tag & 7];
    if (number > 0 && wireType === VARINT) continue;
    if (wireType !== LENGTH_DELIMITED || at + length > end) {
      throw new RangeError(`no field before byte ${at}`);
    }
    yield { number, start: at, end: at + length };
    at += length;
  }
}
