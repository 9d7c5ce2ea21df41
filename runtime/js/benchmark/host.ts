/**
 * Holds one model for benchmarks/harness/node.py, in Node or in Chromium.
 *
 * Its arguments are that place and a `Setup`. It prints a line once the model is loaded. Each line
 * of input is then a `Workload`, and gets a line with its result. All of these are JSON.
 */

import { basename, dirname } from "node:path";
import { createInterface } from "node:readline";
import * as models from "./models.js";

interface Host {
  run(workload: models.Workload): Promise<unknown>;
  close?(): Promise<void>;
}

/** The Makefile installs transformers.js here, with the versions of ONNX Runtime that it pins. */
const PEER = "peer/node_modules";
const TRANSFORMERS = `${PEER}/@huggingface/transformers/dist`;
/** A bundle gets this build too. transformers.js's default is a larger one, with WebGPU. */
const PEER_WASM = `/build/${PEER}/onnxruntime-web/dist/ort-wasm-simd-threaded`;

async function inNode(setup: models.Setup): Promise<Host> {
  const transformers = `../${TRANSFORMERS}/transformers.node.mjs`;
  await models.load(setup, { ort: "onnxruntime-node", transformers });
  return { run: models.run };
}

async function inChromium(setup: models.Setup): Promise<Host> {
  // This is imported only here, so that it does not count in the memory of a model in Node.
  const { ORT_IN_PAGE, openPage } = await import("./page.js");
  const { call, close } = await openPage(dirname(setup.folder));
  const modules: models.Modules = {
    ort: ORT_IN_PAGE,
    transformers: `/build/${TRANSFORMERS}/transformers.min.js`,
    wasm: { mjs: `${PEER_WASM}.mjs`, wasm: `${PEER_WASM}.wasm` },
  };
  await call("models", "load", { ...setup, folder: `/models/${basename(setup.folder)}` }, modules);
  return { run: (workload) => call("models", "run", workload), close };
}

const [place, setup = ""] = process.argv.slice(2);
const host = await (place === "Chromium" ? inChromium : inNode)(JSON.parse(setup));
console.log("null");
for await (const line of createInterface(process.stdin)) {
  console.log(JSON.stringify(await host.run(JSON.parse(line))));
}
await host.close?.();
