/** Opens bundles in onnxruntime-node, and records the calls that the wrapper makes of it. */

import { join } from "node:path";
import type { TestContext } from "node:test";
import * as ort from "onnxruntime-node";
import { Bundle } from "../src/index.js";
import { CASES, ONE_THREAD } from "./expected.js";

type Tensors = Record<string, ort.Tensor>;

export interface RecordedCall {
  feeds: Tensors;
  outputs: Tensors;
}

/** These tests do not depend on the optimizer, and a bundle loads faster without it. */
export function open(name: string): Promise<Bundle> {
  const session = { ...ONE_THREAD, graphOptimizationLevel: "disabled" } as const;
  return Bundle.open(ort, join(CASES, `${name}.onnx`), { session });
}

/** Returns a list that grows with each call that succeeds, until the test ends. */
export function recordCalls(t: TestContext): RecordedCall[] {
  const prototype = Reflect.get(ort.InferenceSession, "prototype");
  const [run, calls] = [prototype.run, [] as RecordedCall[]];
  t.mock.method(prototype, "run", async function (this: unknown, feeds: Tensors, ...rest: []) {
    const outputs = await run.call(this, feeds, ...rest);
    calls.push({ feeds, outputs });
    return outputs;
  });
  return calls;
}

/** Returns whether the call `later` was fed the very tensors of the state that `earlier` gave. */
export function followsOn(
  earlier: RecordedCall | undefined,
  later: RecordedCall | undefined,
): boolean {
  const state = Object.entries(later?.feeds ?? {}).filter(([name]) => name.startsWith("state."));
  return state.length > 0 && state.every(([name, fed]) => fed === earlier?.outputs[`next_${name}`]);
}

export function fetchedState({ outputs }: RecordedCall): boolean {
  return Object.keys(outputs).some((name) => name.startsWith("next_state."));
}
