/** Finds and checks the file that holds the weights of a bundle over 2 GB. */

import type { InferenceSession } from "onnxruntime-common";
import { BundleError, InputError } from "./errors.js";
import { type OpenFile, openFile } from "./files.js";
import type { Metadata, Source } from "./types.js";

/** Checks the data file, and returns the session options that tell ONNX Runtime where it is. */
export async function dataFileOptions(
  bundle: OpenFile,
  metadata: Metadata,
  given: Source | undefined,
): Promise<InferenceSession.SessionOptions> {
  const path = metadata.external_data;
  if (typeof path !== "string") return {};
  const isOnDisk = typeof bundle.content === "string";
  if (isOnDisk && given) {
    throw new InputError(`data cannot go with a path: put ${path} beside ${bundle.name}`);
  }
  const source = given ?? bundle.beside?.(path);
  if (!source) throw new BundleError(`${bundle.name} needs ${path}: give that file too, as data`);
  const data = await openFile(source);
  if (!isOnDisk && typeof data.content === "string") {
    throw new InputError(`data cannot be a path unless the bundle is one: give its bytes`);
  }
  const stamp = String(metadata.external_data_stamp);
  const ending = () => new TextDecoder().decode(data.read(data.size - stamp.length, data.size));
  if (data.size !== metadata.external_data_bytes || ending() !== stamp) {
    const cure = "copy the two files of one bake together, or bake again";
    throw new BundleError(`${path} is cut short or of another bake than ${bundle.name}: ${cure}`);
  }
  return isOnDisk ? {} : { externalData: [{ path, data: data.content }] };
}
