/** Puts a bundle and a transformers.js pipeline behind one interface. Node and the page load this. */

import { Bundle } from "../src/index.js";

export interface Setup {
  library: "onnxbake" | "transformers.js";
  task: "generate" | "embed";
  precision: "fp32" | "int8" | "int4";
  threads: number;
  /** The folder of the model's files: a path in Node, and a URL's path in the page. */
  folder: string;
  /** For a bundle in Node, a way to load it other than the default. */
  loading?: "mapped" | "unpacked";
}

export interface Workload {
  /** The texts of each call. */
  calls: string[][];
  /** How many tokens to generate, exactly. */
  tokens?: number;
}

/** Where the modules of the libraries are imported from. `wasm` is transformers.js's binary. */
export interface Modules {
  ort: string;
  transformers: string;
  wasm?: { mjs: string; wasm: string };
}

/** Makes one call, and returns the text or the vector that it gave for its first text. */
type Call = (texts: string[], tokens?: number) => Promise<unknown>;

/** The part of transformers.js that is used here. Its own types are not installed for `tsc`. */
interface Transformers {
  env: { backends: { onnx: { wasm: object } } };
  pipeline<T>(
    task: string,
    model: string,
    options: object,
  ): Promise<(input: unknown, options: object) => Promise<T>>;
}

const DTYPES = { fp32: "fp32", int8: "q8", int4: "q4" };

let call: Call;

export async function load(setup: Setup, modules: Modules): Promise<void> {
  call = await (setup.library === "onnxbake" ? loadBundle : loadPipeline)(setup, modules);
}

/** Returns the result of the last call. */
export async function run({ calls, tokens }: Workload): Promise<unknown> {
  let result: unknown;
  for (const texts of calls) result = await call(texts, tokens);
  return result;
}

const exactly = (tokens?: number) => ({ min_new_tokens: tokens, max_new_tokens: tokens });

async function loadBundle({ task, threads, folder, loading }: Setup, modules: Modules) {
  const ort = await import(modules.ort);
  ort.env.wasm.numThreads = threads;
  const extra = { "session.disable_prepacking": loading === "unpacked" ? "1" : "0" };
  const bundle = await Bundle.open(ort, `${folder}/bundle.onnx`, {
    weights: loading ? "mapped" : "copied",
    session: { intraOpNumThreads: threads, extra },
  });
  const generate: Call = async (texts, tokens) =>
    (await bundle.generate(texts, exactly(tokens)))[0];
  const embed: Call = async (texts) => Array.from((await bundle.embed(texts))[0] ?? []);
  return { generate, embed }[task];
}

async function loadPipeline(setup: Setup, modules: Modules): Promise<Call> {
  const { env, pipeline }: Transformers = await import(modules.transformers);
  const cut = setup.folder.lastIndexOf("/") + 1;
  const [localModelPath, name] = [setup.folder.slice(0, cut), setup.folder.slice(cut)];
  // Nothing may come from another site, and a copy in the browser's cache would only take time.
  const local = { allowLocalModels: true, allowRemoteModels: false, localModelPath };
  Object.assign(env, local, { useBrowserCache: false, useWasmCache: false });
  Object.assign(env.backends.onnx.wasm, { numThreads: setup.threads, wasmPaths: modules.wasm });
  const options = {
    dtype: DTYPES[setup.precision],
    session_options: { intraOpNumThreads: setup.threads },
  };
  if (setup.task === "embed") {
    const embed = await pipeline<{ tolist(): number[][] }>("feature-extraction", name, options);
    return async (texts) => (await embed(texts, { pooling: "mean", normalize: true })).tolist()[0];
  }
  type Replies = { generated_text: { content: string }[] }[][];
  const generate = await pipeline<Replies>("text-generation", name, options);
  return async (texts, tokens) => {
    const chats = texts.map((content) => [{ role: "user", content }]);
    const replies = await generate(chats, { do_sample: false, ...exactly(tokens) });
    return replies[0]?.[0]?.generated_text.at(-1)?.content;
  };
}
