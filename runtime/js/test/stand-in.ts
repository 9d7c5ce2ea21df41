/** A stand-in for ONNX Runtime, for the tests of what happens before a bundle is loaded. */

import type { Runtime } from "../src/index.js";

/** The stand-in loads nothing, so this is the error of a bundle that passes every check. */
export const REACHED = /reached the stand-in/;

export function standIn(kind: "node" | "web" = "node", version = "1.99.0"): Runtime {
  const create = async () => {
    throw new Error(`reached the stand-in with ${process.env.ORT_DISABLE_TELEMETRY}`);
  };
  const native = kind === "node" && { listSupportedBackends: () => [] };
  return {
    InferenceSession: { create },
    env: { versions: { [kind]: version } },
    ...native,
  } as never;
}
