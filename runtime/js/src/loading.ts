/** Creates a session, whose weights are memory-mapped if the caller asks for that. */

import type { InferenceSession } from "onnxruntime-common";
import type { StoredFile } from "./checksum.js";
import { InputError } from "./errors.js";
import { shown } from "./feeds.js";
import { builtin, type OpenFile } from "./files.js";
import { referringTo } from "./mapping.js";
import { isNative } from "./runtime.js";
import type { OpenOptions, Runtime } from "./types.js";
import { guarded } from "./write-guard.js";

const DATA_FOLDER = "session.model_external_initializers_file_folder_path";

/** A bundle's files, and how the caller wants them read. */
export interface Loading {
  file: StoredFile;
  data: StoredFile | undefined;
  isMapped: boolean;
  usesChecksums: boolean;
}

/** ONNX Runtime maps a data file by itself, and a file with no large tensor has nothing to map. */
export async function createSession(
  ort: Runtime,
  { file, data, isMapped, usesChecksums }: Loading,
  settings: InferenceSession.SessionOptions,
): Promise<InferenceSession> {
  const path = file.content as string;
  const asItIs = () => ort.InferenceSession.create(path, settings);
  if (typeof data?.content === "string" && isNative(ort))
    return guarded(data, usesChecksums, asItIs);
  if (!isMapped) return asItIs();

  const { dir, base } = builtin("path").parse(builtin("fs").realpathSync(path));
  const model = referringTo(file, base);
  if (!model) return asItIs();
  const extra = { ...settings.extra, [DATA_FOLDER]: dir };
  return guarded(file, usesChecksums, () =>
    ort.InferenceSession.create(model, { ...settings, extra }),
  );
}

/** Returns whether the options ask for mapped weights. It throws if they cannot have them. */
export function wantsMapping(ort: Runtime, file: OpenFile, options: OpenOptions): boolean {
  const { weights = "copied", session } = options;
  if (weights === "copied") return false;
  if (weights !== "mapped") {
    throw new InputError(`weights must be "copied" or "mapped", not ${shown(weights)}`);
  }
  if (typeof file.content !== "string" || !isNative(ort)) {
    throw new InputError("only onnxruntime-node can map weights, from a path: leave weights out");
  }
  if (session?.optimizedModelFilePath) {
    const problem = "an optimized copy of mapped weights would still need the bundle's file";
    throw new InputError(`${problem}: leave weights out`);
  }
  return true;
}
