/** Times the wrapper beside a raw call, for `interfaces.ts`. Node and the page load this. */

import type { InferenceSession, Tensor } from "onnxruntime-common";
import { Bundle, type Runtime } from "../src/index.js";

/** benchmarks/interfaces/cases.py describes the fields. */
export interface Case {
  method: string;
  bundle: string;
  texts: Record<string, string[]>;
  parameters: Record<string, number>;
  outputs: string[];
  seconds: number;
}

type Call = () => Promise<unknown>;
type Feeds = Record<string, Tensor>;

const FEWEST_TURNS = 3;
const PADDING = 0xff;
const PAUSED = 3n;
const SESSION = { intraOpNumThreads: 1, enableMemPattern: false };
const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

/** Returns the raw and the wrapped milliseconds. `module` is where ONNX Runtime comes from. */
export async function time(module: string, made: Case): Promise<number[][]> {
  const ort = await import(module);
  ort.env.wasm.numThreads = 1;
  const openRaw = (): Promise<InferenceSession> =>
    ort.InferenceSession.create(made.bundle, SESSION);
  const open = () => Bundle.open(ort, made.bundle, { session: SESSION });
  if (made.method === "open") {
    const calls = [openRaw, open].map((opened) => async () => (await opened()).release());
    return takeTurns(calls, made.seconds);
  }
  const [session, bundle] = [await openRaw(), await open()];
  const times = await takeTurns([raw(ort, session, made), wrapped(bundle, made)], made.seconds);
  await session.release();
  await bundle.release();
  return times;
}

async function takeTurns(calls: Call[], seconds: number): Promise<number[][]> {
  let times: number[][] = [];
  // The first round is the warm-up.
  for (const fewest of [1, FEWEST_TURNS]) {
    times = calls.map(() => []);
    const end = performance.now() + seconds * 1000;
    for (let turn = 0; turn < fewest || performance.now() < end; turn++) {
      for (const [at, call] of calls.entries()) {
        const start = performance.now();
        await call();
        times[at]?.push(performance.now() - start);
      }
    }
  }
  return times;
}

function wrapped(bundle: Bundle, { method, texts, parameters }: Case): Call {
  const columns = Object.values(texts).map((rows) => (rows.length === 1 ? rows[0] : rows));
  const call = () => Reflect.get(bundle, method).call(bundle, ...columns, parameters);
  if (method !== "stream") return call;
  return async () => {
    for await (const _ of call());
  };
}

/** Calls the graph with ONNX Runtime alone, as benchmarks/interfaces/raw.py does. */
function raw(ort: Runtime, session: InferenceSession, { texts, parameters, outputs }: Case): Call {
  const constants: Feeds = {};
  for (const input of session.inputMetadata as InferenceSession.TensorValueMetadata[]) {
    const value = parameters[input.name];
    const shape = input.shape.map(() => (value === undefined ? 0 : 1));
    constants[input.name] = new ort.Tensor(input.type, value === undefined ? [] : [value], shape);
  }
  const state = session.inputNames.filter((name) => name.startsWith("state."));
  const fetches = [...outputs, ...state.map((name) => `next_${name}`)];
  const textOutputs = outputs.filter((name) => name.endsWith("_utf8"));
  return async () => {
    const feeds = { ...constants };
    for (const [name, rows] of Object.entries(texts)) feeds[`${name}_utf8`] = encoded(ort, rows);
    for (const found: string[][] = []; ; ) {
      const results = await session.run(feeds, fetches);
      for (const name of textOutputs) found.push(decoded(results[name] as Tensor));
      if (results.finish_reason?.data[0] !== PAUSED) return found;
      feeds.text_utf8 = constants.text_utf8 as Tensor;
      for (const name of state) feeds[name] = results[`next_${name}`] as Tensor;
    }
  };
}

function encoded(ort: Runtime, texts: string[]): Tensor {
  const rows = texts.map((text) => encoder.encode(text));
  const width = Math.max(...rows.map(({ length }) => length));
  const padded = new Uint8Array(rows.length * width).fill(PADDING);
  for (let at = 0; at < rows.length; at++) padded.set(rows[at] as Uint8Array, at * width);
  return new ort.Tensor("uint8", padded, [rows.length, width]);
}

function decoded({ data, dims }: Tensor): string[] {
  const [texts, width] = [[] as string[], dims.at(-1) as number];
  for (let start = 0; start < data.length; start += width) {
    const row = (data as Uint8Array).subarray(start, start + width);
    texts.push(
      decoder.decode(row.subarray(0, row.includes(PADDING) ? row.indexOf(PADDING) : width)),
    );
  }
  return texts;
}
