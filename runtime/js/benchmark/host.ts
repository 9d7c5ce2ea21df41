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
  // These are imported only here, so that they do not count in the memory of a model in Node.
  const { serve } = await import("../demo/server.js");
  const { launch } = await import("../test/launch.js");
  const { server, url } = await serve(0, { "/models/": dirname(setup.folder) });
  const browser = await launch();
  const page = await browser.newPage();
  await page.goto(url);
  const inPage = (name: keyof typeof models, ...values: object[]) =>
    page.evaluate(
      async ({ module, name, json }) =>
        JSON.stringify([await (await import(module))[name](...JSON.parse(json))]),
      { module: "/build/benchmark/models.js", name, json: JSON.stringify(values) },
    );
  const modules: models.Modules = {
    ort: "/ort/ort.wasm.bundle.min.mjs",
    transformers: `/build/${TRANSFORMERS}/transformers.min.js`,
    wasm: { mjs: `${PEER_WASM}.mjs`, wasm: `${PEER_WASM}.wasm` },
  };
  await inPage("load", { ...setup, folder: `/models/${basename(setup.folder)}` }, modules);
  return {
    run: async (workload) => JSON.parse(await inPage("run", workload))[0],
    async close() {
      await browser.close();
      server.close();
    },
  };
}

const [place, setup = ""] = process.argv.slice(2);
const host = await (place === "Chromium" ? inChromium : inNode)(JSON.parse(setup));
console.log("null");
for await (const line of createInterface(process.stdin)) {
  console.log(JSON.stringify(await host.run(JSON.parse(line))));
}
await host.close?.();
