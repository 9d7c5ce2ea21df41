/** Reads the session options that a caller gives for ONNX Runtime. */

import type { InferenceSession } from "onnxruntime-common";
import { InputError } from "./errors.js";

type SessionOptions = InferenceSession.SessionOptions;

const CPU_PROVIDERS = ["cpu", "wasm"];

export function refuseOtherProviders({ executionProviders }: SessionOptions): void {
  const names = [executionProviders ?? []]
    .flat()
    .map((provider) => (typeof provider === "string" ? provider : provider?.name));
  for (const name of names) {
    if (CPU_PROVIDERS.includes(name)) continue;
    const problem = `the execution provider ${name} would turn off a bundle's checks`;
    throw new InputError(`${problem}, which hold only on the CPU: leave executionProviders out`);
  }
}

export function keepsPrepacking({ extra }: SessionOptions): boolean {
  return Number(configEntries(extra)["session.disable_prepacking"]) !== 1;
}

export function keepsOptimizations({ graphOptimizationLevel }: SessionOptions): boolean {
  return graphOptimizationLevel !== "disabled";
}

/** ONNX Runtime joins the keys of nested objects with dots, so an entry has several spellings. */
function configEntries(extra: object | undefined, prefix = ""): Record<string, unknown> {
  const parts = Object.entries(extra ?? {}).map(([key, value]) =>
    typeof value === "object"
      ? configEntries(value, `${prefix}${key}.`)
      : { [prefix + key]: value },
  );
  return Object.assign({}, ...parts);
}
