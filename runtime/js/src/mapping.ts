/**
 * Lets onnxruntime-node memory-map a bundle's weights, of which it would otherwise hold two copies.
 *
 * ONNX Runtime maps only the tensors that a model marks as external data. So we give it a copy of
 * the model in which each large tensor is replaced by a reference to its offset in the bundle's own
 * file. runtime/python/opening/mapping.py does the same.
 */

import type { OpenFile } from "./files.js";
import { type Field, fields, lengthDelimited, type Span } from "./wire.js";

/** Tensors under this many bytes stay with the graph, where shape inference can read them. */
const SMALL = 2 ** 14;
/** A bake aligns every larger tensor to this many bytes, and only aligned tensors are mapped. */
const ALIGNMENT = 64;

// Field numbers from onnx.proto.
const GRAPH = 7; // In ModelProto.
const INITIALIZER = 5; // In GraphProto.
const [RAW_DATA, EXTERNAL_DATA, DATA_LOCATION] = [9, 13, 14]; // In TensorProto.
const [KEY, VALUE] = [1, 2]; // In StringStringEntryProto.

/** The encoding of `data_location = EXTERNAL`. */
const IS_EXTERNAL = Uint8Array.of(DATA_LOCATION << 3, 1);

/**
 * Returns the serialized model, with references to the file named `location` in place of its large
 * tensors. It returns nothing if no tensor can be mapped, and throws a `RangeError` for a damaged file.
 */
export function referringTo(file: OpenFile, location: string): Uint8Array | undefined {
  const whole = { start: 0, end: file.size };
  const parts = replaceRawData(file, whole, [GRAPH, INITIALIZER, RAW_DATA], location);
  return parts && Buffer.concat(parts);
}

/**
 * Returns the content of `message`, with the large data at `fieldPath` made a reference, or nothing
 * if it has no such data. `fieldPath` has one field number for each level of nesting.
 */
function replaceRawData(
  file: OpenFile,
  message: Span,
  [number, ...deeper]: number[],
  location: string,
): Uint8Array[] | undefined {
  const replacement = (field: Field) => {
    if (field.number !== number || field.end - field.start < SMALL) return undefined;
    if (!deeper.length) return field.start % ALIGNMENT ? undefined : reference(location, field);
    const content = replaceRawData(file, field, deeper, location);
    return content && lengthDelimited(field.number, content);
  };
  const parts: Uint8Array[][] = [];
  let copiedUpTo = message.start;
  for (const field of fields(file, message)) {
    const replaced = replacement(field);
    if (!replaced) continue;
    parts.push([file.read(copiedUpTo, field.tagStart)], replaced);
    copiedUpTo = field.end;
  }
  return parts.length ? [...parts.flat(), file.read(copiedUpTo, message.end)] : undefined;
}

/** Returns the TensorProto fields that say where in the file a tensor's data is. */
function reference(location: string, { start, end }: Span): Uint8Array[] {
  const text = (number: number, value: unknown) =>
    lengthDelimited(number, [new TextEncoder().encode(String(value))]);
  const entries = Object.entries({ location, offset: start, length: end - start });
  const encoded = entries.flatMap(([key, value]) =>
    lengthDelimited(EXTERNAL_DATA, [...text(KEY, key), ...text(VALUE, value)]),
  );
  return [IS_EXTERNAL, ...encoded];
}
