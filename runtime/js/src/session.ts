/** Opens a bundle in ONNX Runtime. */

import type { InferenceSession } from "onnxruntime-common";
import { dataFileOptions } from "./data-file.js";
import { BundleError, oneLine } from "./errors.js";
import { openFile } from "./files.js";
import { createSession, wantsMapping } from "./loading.js";
import { readMetadata } from "./metadata.js";
import { outOfMemoryLoading } from "./out-of-memory.js";
import { warnOfSlowInt4 } from "./slow-int4.js";
import type { Metadata, OpenOptions, Runtime, Source } from "./types.js";

/** Errors are thrown, so they need no log. */
export const QUIET = { logSeverityLevel: 4 } as const;

let last: Promise<unknown> = Promise.resolve();

/**
 * Runs `work` once all the work that was queued before it has ended.
 * Some builds of onnxruntime-web take only one call at a time, even across sessions.
 */
export function inTurn<T>(work: () => Promise<T>): Promise<T> {
  const result = last.then(work);
  last = result.then(
    () => {},
    () => {},
  );
  return result;
}

export async function openSession(
  ort: Runtime,
  source: Source,
  options: OpenOptions,
): Promise<[InferenceSession, Metadata]> {
  const file = await openFile(source);
  const metadata = readMetadata(file);
  if (metadata.tokenizer === "extensions") {
    const problem = "needs onnxruntime-extensions, which JavaScript cannot load";
    throw new BundleError(`${file.name} ${problem}: bake with --tokenizer graph`);
  }
  const settings = {
    ...QUIET,
    enableMemPattern: false, // This would keep a memory plan for every input shape.
    ...(await dataFileOptions(file, metadata, options.data)),
    ...options.session,
  };
  const isMapped = wantsMapping(ort, file, options);
  try {
    const session = await inTurn(() => createSession(ort, file, metadata, settings, isMapped));
    warnOfSlowInt4(ort, file.name, metadata);
    return [session, metadata];
  } catch (cause) {
    const cure = metadata.portable
      ? "check that it is version 1.23 or later"
      : "use version 1.23 or later, and bake with --portable for onnxruntime-web/webgpu";
    throw (
      outOfMemoryLoading(file.name, cause) ??
      new BundleError(`ONNX Runtime cannot load ${file.name} (${oneLine(cause)}): ${cure}`, {
        cause,
      })
    );
  }
}
