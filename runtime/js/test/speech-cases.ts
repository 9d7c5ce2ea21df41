/**
 * Runs the cases of `transcribe` that every wrapper must pass. Node and the browser both load this.
 * tests/support/cases/speech_cases.py explains their format.
 */

import { openFile } from "../src/files.js";
import {
  type Audio,
  Bundle,
  InputError,
  type OpenOptions,
  type Runtime,
  type TranscribeOptions,
  type Transcript,
} from "../src/index.js";
import { readWav } from "../src/wav.js";

export interface SpeechCase {
  name: string;
  bundle: string;
  parameters: TranscribeOptions;
  streams: boolean;
  wav?: string;
  samples?: string;
  transcript?: Transcript;
  positions?: number[];
  error?: string;
}

/** Returns the cases, each with the outcome that this wrapper gives in place of Python's. */
export async function replayed(
  ort: Runtime,
  source: string,
  cases: SpeechCase[],
  options?: OpenOptions,
): Promise<SpeechCase[]> {
  const bundle = await Bundle.open(ort, source, options);
  const folder = source.replace(/[^/]*$/, "");
  const found = await Promise.all(cases.map((each) => replay(bundle, each, folder)));
  await bundle.release();
  return found;
}

async function replay(bundle: Bundle, each: SpeechCase, folder: string): Promise<SpeechCase> {
  const { transcript, positions, error, ...given } = each;
  const wav = each.wav && (await bytesOf(folder + each.wav));
  const samples = each.samples && new Float32Array((await bytesOf(folder + each.samples)).buffer);
  if (wav && samples && String(readWav(await openFile(wav)).samples) !== String(samples)) {
    return { ...given, error: "the file decodes to other samples than in Python" };
  }
  try {
    return { ...given, ...(await outcome(bundle, (wav || samples) as Audio, each)) };
  } catch (thrown) {
    if (thrown instanceof InputError) return { ...given, error: thrown.message };
    throw thrown;
  }
}

async function outcome(bundle: Bundle, audio: Audio, { parameters, streams }: SpeechCase) {
  if (!streams) return { transcript: await bundle.transcribe(audio, parameters) };
  const [stream, positions] = [bundle.transcribeStream(audio, parameters), [] as number[]];
  for await (const _ of stream) positions.push(stream.position);
  return { positions, transcript: stream.result as Transcript };
}

async function bytesOf(source: string): Promise<Uint8Array> {
  const file = await openFile(source);
  return file.read(0, file.size).slice();
}
