/**
 * Turns off the telemetry of onnxruntime-node, unless the caller has set the variable to keep it.
 * ONNX Runtime reads the variable when it creates its first session. WebAssembly has no telemetry.
 */

import { BundleError } from "./errors.js";
import { builtin } from "./files.js";
import { isWebAssembly } from "./runtime.js";
import type { Runtime } from "./types.js";

/** A worker thread has only a copy of the environment, which native code does not see. */
const CAN_SET_VARIABLES = builtin?.("worker_threads").isMainThread;

// This happens on import, so that it comes before the program's own sessions and workers.
if (CAN_SET_VARIABLES) process.env.ORT_DISABLE_TELEMETRY ||= "1";

/** Throws if ONNX Runtime would send telemetry that the caller has not asked for. */
export function refuseUnwantedTelemetry(ort: Runtime): void {
  if (!builtin || isWebAssembly(ort)) return;
  if (CAN_SET_VARIABLES) {
    process.env.ORT_DISABLE_TELEMETRY ||= "1";
    return;
  }
  if (process.env.ORT_DISABLE_TELEMETRY === "0" || nativeEnvironment().ORT_DISABLE_TELEMETRY)
    return;
  const cure = 'import "onnxbake" in the main thread too, before it starts the worker';
  const otherwise = "or start Node with ORT_DISABLE_TELEMETRY=1 (0 keeps telemetry)";
  throw new BundleError(`a worker cannot turn off ONNX Runtime's telemetry: ${cure}, ${otherwise}`);
}

/** Returns the variables that native code sees. In a worker, only Node's report has them. */
function nativeEnvironment(): NodeJS.ProcessEnv {
  const report = process.report as NodeJS.ProcessReport & { excludeNetwork?: boolean };
  const usual = report.excludeNetwork ?? false;
  report.excludeNetwork = true; // The report would look up the host name of each open socket.
  try {
    return (report.getReport() as { environmentVariables: NodeJS.ProcessEnv }).environmentVariables;
  } finally {
    report.excludeNetwork = usual;
  }
}
