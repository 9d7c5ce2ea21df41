/** Refuses a bundle that this runtime, on this processor and with these options, would misread. */

import type { InferenceSession } from "onnxruntime-common";
import { BundleError } from "./errors.js";
import { processorOf, versionOf } from "./runtime.js";
import { keepsOptimizations, keepsPrepacking } from "./session-options.js";
import { FAULTS } from "./shared-tables.js";
import type { Metadata, Runtime } from "./types.js";

export function refuseKnownFaults(
  ort: Runtime,
  name: string,
  metadata: Metadata,
  session: InferenceSession.SessionOptions,
): void {
  const baker = (metadata.versions as Record<string, string>).onnxbake;
  const [version, processor] = [versionOf(ort), processorOf(ort)];
  const facts: Record<string, unknown> = {
    ...metadata,
    baked_by: majorMinor(baker),
    runtime: majorMinor(version),
    processor,
    prepacking: keepsPrepacking(session),
    optimizations: keepsOptimizations(session),
  };
  // A runtime that does not give its version may be any.
  const holds = ([fact, values]: [string, readonly unknown[]]) =>
    values.includes(facts[fact]) || (fact === "runtime" && !version);
  const row = FAULTS.find(({ when }) => Object.entries(when).every(holds));
  if (!row) return;

  const problem = `${name}, baked at ${metadata.precision} by onnxbake ${baker}, ${row.fault}`;
  const place = `ONNX Runtime ${version ?? "of some versions"} on ${processor}`;
  const isInDoubt = !version && "runtime" in row.when;
  const cure = isInDoubt ? "pass the whole module as ort, which gives its version" : row.cure;
  throw new BundleError(`${problem} on ${place}: ${cure}`);
}

function majorMinor(version: string | undefined): string | undefined {
  return version?.split(".", 2).join(".");
}
