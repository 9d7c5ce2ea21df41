/** Creates a session, whose weights are memory-mapped where that is possible. */

import type { InferenceSession } from "onnxruntime-common";
import { builtin, type OpenFile } from "./files.js";
import { referringTo } from "./mapping.js";
import type { Metadata, Runtime } from "./types.js";
import { guarded } from "./write-guard.js";

const DATA_FOLDER = "session.model_external_initializers_file_folder_path";

/** Only onnxruntime-node has this function. onnxruntime-web runs in Node too, but maps nothing. */
export function isNative(ort: Runtime): boolean {
  return "listSupportedBackends" in ort;
}

/**
 * ONNX Runtime maps a data file by itself. A copy that it saves as `optimizedModelFilePath` must
 * not refer to the bundle's file, so that option turns mapping off.
 */
export async function createSession(
  ort: Runtime,
  file: OpenFile,
  metadata: Metadata,
  settings: InferenceSession.SessionOptions,
): Promise<InferenceSession> {
  const { content } = file;
  const asItIs = () => ort.InferenceSession.create(content as string, settings);
  if (typeof content !== "string" || !isNative(ort)) return asItIs();
  if (metadata.external_data || settings.optimizedModelFilePath) return asItIs();

  const { dir, base } = builtin("path").parse(builtin("fs").realpathSync(content));
  const model = referringTo(file, base);
  if (!model) return asItIs();
  const extra = { ...settings.extra, [DATA_FOLDER]: dir };
  return guarded(content, () => ort.InferenceSession.create(model, { ...settings, extra }));
}
