/** Finds and checks the file that holds the weights of a bundle over 2 GB. */

import type { InferenceSession } from "onnxruntime-common";
import { checksumFrom, type StoredFile } from "./checksum.js";
import { BundleError, InputError } from "./errors.js";
import { type OpenFile, openFile } from "./files.js";
import type { Metadata, Source } from "./types.js";

/** Returns the bundle's data file, if it has one. Only its size and its end are checked here. */
export async function openDataFile(
  bundle: OpenFile,
  metadata: Metadata,
  given: Source | undefined,
): Promise<StoredFile | undefined> {
  const path = metadata.external_data;
  if (typeof path !== "string") return undefined;
  const isOnDisk = typeof bundle.content === "string";
  if (isOnDisk && given) {
    throw new InputError(`data cannot go with a path: put ${path} beside ${bundle.name}`);
  }
  const source = given ?? bundle.beside?.(path);
  if (!source) throw new BundleError(`${bundle.name} needs ${path}: give that file too, as data`);
  const data = await openFile(source, path);
  if (!isOnDisk && typeof data.content === "string") {
    throw new InputError(`data cannot be a path unless the bundle is one: give its bytes`);
  }
  const stamp = String(metadata.external_data_stamp);
  const ending = () => new TextDecoder().decode(data.read(data.size - stamp.length, data.size));
  if (data.size !== metadata.external_data_bytes || ending() !== stamp) {
    const problem = `${path} is damaged, cut short or of another bake than ${bundle.name}`;
    throw new BundleError(`${problem}: download or copy the two files of one bake again`);
  }
  return { ...data, checksum: checksumFrom(0, metadata.external_data_crc32) };
}

/** Returns the session options that hand ONNX Runtime a data file which is not on disk. */
export function dataFileOptions(
  metadata: Metadata,
  data: OpenFile | undefined,
): InferenceSession.SessionOptions {
  if (!data || typeof data.content === "string") return {};
  return { externalData: [{ path: String(metadata.external_data), data: data.content }] };
}
