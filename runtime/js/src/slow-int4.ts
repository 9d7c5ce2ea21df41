/**
 * Warns of a bundle that runs slowly in WebAssembly.
 *
 * ONNX Runtime has no WebAssembly kernel for `MatMulNBits`. Its fallback expands the whole matrix to
 * fp32 in every call, and so for every new token. A portable bundle does not use that operator.
 */

import { isWebAssembly } from "./runtime.js";
import type { Metadata, Runtime } from "./types.js";

export function warnOfSlowInt4(ort: Runtime, name: string, metadata: Metadata): void {
  if (metadata.precision !== "int4" || metadata.portable || !isWebAssembly(ort)) return;
  const cure = "bake with --precision int8, or with --precision int4 --portable";
  console.warn(`onnxbake: ${name} is int4, which onnxruntime-web runs slowly: ${cure}`);
}
