/** Holds the bundle, away from the page's thread. A file or a call gets one final reply. */

import {
  type Answer,
  Bundle,
  type Conversation,
  IncompleteAnswerError,
  type Message,
  type Result,
  type Runtime,
  type StreamOptions,
  type TextStream,
  type Transcript,
} from "../src/index.js";
import { type Encoded, encode } from "./encoder-calls.js";
import type { Recording } from "./recording.js";

export type Call = {
  texts: Record<string, string>;
  options: Record<string, unknown>;
  /** In a chat, the messages before this one. */
  history?: Message[];
  recording?: Recording;
};
export type Request = File[] | Call | "stop";
/** Any number of pieces may come before the final reply. */
export type Reply<T> = { piece: string } | { value: T } | { error: string; name: string };
export type Opened = Pick<Bundle, "metadata" | "parameters">;
/** `isConstrained` says whether the results had to keep to choices or a grammar. */
export type Generated = { results: Result[]; isConstrained?: boolean };
export type CallResult =
  | Generated
  | { answer: Answer; context: string }
  | { ids: number[] }
  | { transcript: Transcript }
  | Encoded;

/** With a bundler, this is `import * as ort from "onnxruntime-web/wasm"`. */
const ORT = "/ort/ort.wasm.bundle.min.mjs";

let bundle: Bundle;
let conversation: Conversation | undefined;
let stopper: AbortController | undefined;

async function open(files: File[]): Promise<Opened> {
  const data = files.find(({ name }) => name.endsWith(".data"));
  const [file, ...others] = files.filter((each) => each !== data);
  if (!file || others.length) throw new Error("choose one .onnx file, with its .data file if any");
  const ort: Runtime = await import(ORT);
  bundle = await Bundle.open(ort, file, { data });
  return { metadata: bundle.metadata, parameters: bundle.parameters };
}

async function run({ texts, options, history, recording }: Call): Promise<CallResult> {
  const { text = "", question = "", context = "" } = texts;
  switch (bundle.metadata.task) {
    case "generate": {
      const answering = history ? chat(history, text, options) : generate(text, options);
      const isConstrained = Boolean(options.choices ?? bundle.metadata.has_default_grammar);
      return { results: await answering.catch(incompleteResults), isConstrained };
    }
    case "question-answering":
      return { answer: await bundle.answer(question, context, options), context };
    case "tokenize":
      return { ids: await bundle.tokenize(text) };
    case "transcribe":
      return { transcript: await transcribe(recording as Recording, options) };
    default:
      return encode(bundle, texts, options);
  }
}

async function generate(text: string, options: StreamOptions): Promise<Result[]> {
  const count = options.num_return_sequences ?? bundle.metadata.defaults.num_return_sequences;
  if (!canStream() || Number(count) > 1) return (await bundle.run(text, options)).flat();
  return relay(bundle.stream(text, stoppable(options)));
}

/** The page keeps the messages, so that only the cache is lost if it ends this worker. */
async function chat(history: Message[], text: string, options: StreamOptions): Promise<Result[]> {
  conversation ??= bundle.conversation();
  conversation.messages = history;
  if (canStream()) return relay(conversation.stream(text, stoppable(options)));
  await conversation.send(text, options);
  return [conversation.lastResult as Result];
}

async function transcribe({ samples, ...layout }: Recording, options: object): Promise<Transcript> {
  if (!canStream()) return bundle.transcribe(samples, { ...options, ...layout });
  const stream = bundle.transcribeStream(samples, stoppable({ ...options, ...layout }));
  for await (const { text } of stream) reply({ piece: `${text} ` });
  return stream.result as Transcript;
}

/** The page shows an incomplete answer too, and marks it. */
function incompleteResults(error: unknown): Result[] {
  if (error instanceof IncompleteAnswerError) return error.results.flat();
  throw error;
}

function canStream(): boolean {
  return bundle.metadata.features.includes("stream");
}

function stoppable<Options>(options: Options): Options & { signal: AbortSignal } {
  stopper = new AbortController();
  return { ...options, signal: stopper.signal };
}

async function relay(stream: TextStream): Promise<Result[]> {
  for await (const piece of stream) reply({ piece });
  return [stream.result as Result];
}

function reply(message: Reply<Opened | CallResult>): void {
  postMessage(message);
}

self.onmessage = async ({ data }: MessageEvent<Request>) => {
  if (data === "stop") return stopper?.abort();
  try {
    reply({ value: await (Array.isArray(data) ? open(data) : run(data)) });
  } catch (error) {
    reply({ error: (error as Error).message, name: (error as Error).name });
  }
};
