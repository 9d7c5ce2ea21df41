/** Holds the bundle, away from the page's thread. Each request gets one reply. */

import { type Answer, Bundle, type Result, type Runtime } from "../src/index.js";

export type Call = { texts: Record<string, string>; options: Record<string, unknown> };
export type Opened = Pick<Bundle, "metadata" | "parameters">;
export type CallResult =
  { results: Result[] } | { answer: Answer; context: string } | { ids: number[] };

/** With a bundler, this is `import * as ort from "onnxruntime-web/wasm"`. */
const ORT = "/ort/ort.wasm.bundle.min.mjs";

let bundle: Bundle;

async function open(files: File[]): Promise<Opened> {
  const data = files.find(({ name }) => name.endsWith(".data"));
  const [file, ...others] = files.filter((each) => each !== data);
  if (!file || others.length) throw new Error("choose one .onnx file, with its .data file if any");
  const ort: Runtime = await import(ORT);
  bundle = await Bundle.open(ort, file, { data });
  return { metadata: bundle.metadata, parameters: bundle.parameters };
}

async function run({ texts, options }: Call): Promise<CallResult> {
  const { text = "", question = "", context = "" } = texts;
  switch (bundle.metadata.task) {
    case "generate":
      return { results: (await bundle.run(text, options)).flat() };
    case "question-answering":
      return { answer: await bundle.answer(question, context, options), context };
    case "tokenize":
      return { ids: await bundle.tokenize(text) };
  }
}

self.onmessage = async ({ data }: MessageEvent<File[] | Call>) => {
  try {
    postMessage({ value: await (Array.isArray(data) ? open(data) : run(data)) });
  } catch (error) {
    postMessage({ error: (error as Error).message });
  }
};
