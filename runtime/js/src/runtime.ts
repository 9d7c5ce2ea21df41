/** Tells which ONNX Runtime a caller has passed. */

import type { Env } from "onnxruntime-common";
import type { Runtime } from "./types.js";

const PROCESSORS: Record<string, string> = { x64: "x86", ia32: "x86", arm64: "arm64" };

/** Only onnxruntime-node has this function. onnxruntime-web runs in Node too, but maps nothing. */
export function isNative(ort: Runtime): boolean {
  return "listSupportedBackends" in ort;
}

export function isWebAssembly(ort: Runtime): boolean {
  return !isNative(ort) && versions(ort)?.web !== undefined;
}

/** Returns whether calls may go to a worker. Only a part of the module might not tell. */
export function mayUseProxy(ort: Runtime & { env?: Env }): boolean {
  return !ort.env || Boolean(ort.env.wasm?.proxy);
}

/** Returns nothing if the caller has passed only a part of the module. */
export function versionOf(ort: Runtime): string | undefined {
  return versions(ort)?.[isNative(ort) ? "node" : "web"] ?? versions(ort)?.common;
}

/** Returns the name that the table of known faults has for the processor. */
export function processorOf(ort: Runtime): string {
  return isWebAssembly(ort) ? "wasm" : (PROCESSORS[globalThis.process?.arch] ?? "other");
}

function versions(ort: Runtime & { env?: Env }): Env["versions"] | undefined {
  return ort.env?.versions;
}
