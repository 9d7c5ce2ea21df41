/** Opens a bundle in ONNX Runtime. */

import type { InferenceSession } from "onnxruntime-common";
import { checkContent, checkOutline } from "./checksum.js";
import { dataFileOptions, openDataFile } from "./data-file.js";
import { BundleError, InputError, oneLine } from "./errors.js";
import { shown } from "./feeds.js";
import { openFile } from "./files.js";
import { refuseKnownFaults } from "./known-faults.js";
import { createSession, type Loading, wantsMapping } from "./loading.js";
import { readMetadata } from "./metadata.js";
import { outOfMemoryLoading } from "./out-of-memory.js";
import { refuseOtherProviders } from "./session-options.js";
import { warnOfSlowInt4 } from "./slow-int4.js";
import { refuseUnwantedTelemetry } from "./telemetry.js";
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
  refuseOtherProviders(options.session ?? {});
  refuseUnwantedTelemetry(ort);
  const [loading, metadata] = await checkedFiles(ort, source, options);
  const { file, data } = loading;
  const settings = {
    ...QUIET,
    enableMemPattern: false, // This would keep a memory plan for every input shape.
    ...dataFileOptions(metadata, data),
    ...options.session,
  };
  try {
    const session = await inTurn(() => createSession(ort, loading, settings));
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

/** Checks all that can be checked before ONNX Runtime sees the files. */
async function checkedFiles(
  ort: Runtime,
  source: Source,
  options: OpenOptions,
): Promise<[Loading, Metadata]> {
  const usesChecksums = options.checksum ?? true;
  if (typeof usesChecksums !== "boolean") {
    throw new InputError(`checksum must be true or false, not ${shown(usesChecksums)}`);
  }
  const file = checkOutline(await openFile(source));
  const isMapped = wantsMapping(ort, file, options);
  // The checksum comes first, because damaged metadata could give any of the refusals below.
  if (usesChecksums) await checkContent(file);
  const metadata = readMetadata(file);
  if (metadata.tokenizer === "extensions") {
    const problem = "needs onnxruntime-extensions, which JavaScript cannot load";
    throw new BundleError(`${file.name} ${problem}: bake with --tokenizer graph`);
  }
  refuseKnownFaults(ort, file.name, metadata, options.session ?? {});
  const data = await openDataFile(file, metadata, options.data);
  if (data && usesChecksums) await checkContent(data);
  return [{ file, data, isMapped, usesChecksums }, metadata];
}
