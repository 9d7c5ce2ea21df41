/** What is refused before loading: the rows of the table, and other execution providers. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { afterEach, test } from "node:test";
import { Bundle, type OpenOptions } from "../src/index.js";
import { FAULTS } from "../src/shared-tables.js";
import { CASES } from "./expected.js";
import { firstRowFor, TABLE } from "./faults.js";
import { withMetadata } from "./files.js";
import { REACHED, standIn } from "./stand-in.js";

type Facts = Record<string, unknown>;

const TOKENS = join(CASES, "tokens.onnx");
const ARCHITECTURES: Facts = { x86: "x64", arm64: "arm64", other: "riscv64", wasm: "x64" };
const HARMLESS: Facts = {
  precision: "fp32",
  baked_by: "9.9",
  runtime: "1.99",
  processor: "other",
  prepacking: true,
  optimizations: true,
};

const { arch } = process;
afterEach(() => Object.defineProperty(process, "arch", { value: arch }));

/** Opens a bundle in a stand-in, so that these are the facts. */
async function openWith(facts: Facts, ort?: object): Promise<Bundle> {
  const { baked_by, runtime, processor, prepacking, optimizations, ...metadata } = facts;
  Object.defineProperty(process, "arch", { value: ARCHITECTURES[String(processor)] });
  const versions = { onnxbake: `${baked_by}.7` };
  const bytes = await withMetadata(TOKENS, { ...metadata, versions });
  const session = {
    graphOptimizationLevel: optimizations ? "all" : "disabled",
    extra: { session: { disable_prepacking: prepacking ? "0" : "1" } },
  } as const;
  const whole = standIn(processor === "wasm" ? "web" : "node", `${runtime}.2`);
  return Bundle.open({ ...whole, ...ort }, bytes, { session });
}

const meeting = (when: (typeof TABLE)[number]["when"]): Facts => ({
  ...HARMLESS,
  ...Object.fromEntries(Object.entries(when).map(([key, values]) => [key, values[0]])),
});

test("the package has the shared table", () => assert.deepEqual(FAULTS, TABLE));

for (const [index, { when }] of TABLE.entries()) {
  test(`row ${index} applies with each of its values, and with no other`, async () => {
    for (const [key, values] of Object.entries(when)) {
      for (const value of [...values, HARMLESS[key] ?? "another"]) {
        const facts: Facts = { ...meeting(when), [key]: value };
        const { precision, baked_by, runtime, processor } = facts;
        const row = firstRowFor(facts);
        const bundle = `the file, baked at ${precision} by onnxbake ${baked_by}.7`;
        const place = `ONNX Runtime ${runtime}.2 on ${processor}`;
        const message = row ? `${bundle}, ${row.fault} on ${place}: ${row.cure}` : REACHED;
        await assert.rejects(openWith(facts), { name: "BundleError", message });
      }
    }
  });
}

test("a runtime that hides its version may be one that misreads the bundle", async () => {
  const row = TABLE.find(({ when }) => when.runtime);
  assert(row);
  await assert.rejects(openWith(meeting(row.when), { env: undefined }), /the whole module/);
  await assert.rejects(openWith(HARMLESS, { env: undefined }), REACHED);
});

test("int4 is refused without prepacking, in any spelling, or without optimizations", async () => {
  const sessions: OpenOptions["session"][] = [
    { extra: { "session.disable_prepacking": "1" } },
    { extra: { session: { disable_prepacking: true } } },
    { graphOptimizationLevel: "disabled" },
  ];
  for (const session of sessions) {
    const open = (name: string) => Bundle.open(standIn(), join(CASES, name), { session });
    await assert.rejects(open("int4.onnx"), /baked at int4 .* without (prepacking|graph optim)/);
    await assert.rejects(open("portable-int4.onnx"), REACHED);
  }
});

test("any provider but the CPU's is refused by name", async () => {
  const open = (...executionProviders: (string | { name: string })[]) =>
    Bundle.open(standIn(), TOKENS, { session: { executionProviders } });
  await assert.rejects(open("cuda", "cpu"), { name: "InputError", message: /provider cuda / });
  await assert.rejects(open("wasm", { name: "webgpu" }), /provider webgpu /);
  await assert.rejects(open({ name: "cpu" }, "wasm"), REACHED);
});
