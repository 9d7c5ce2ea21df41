/** The methods of `Bundle` for the task `transcribe`. */

import { checked, EncoderMethods } from "./encoder-methods.js";
import { BundleError, InputError } from "./errors.js";
import type { Values } from "./feeds.js";
import { openFile } from "./files.js";
import type { Runner } from "./runner.js";
import { SegmentStream } from "./segment-stream.js";
import { toTranscript } from "./speech-outputs.js";
import type {
  Audio,
  TranscribeOptions,
  TranscribeStreamOptions,
  Transcript,
} from "./speech-types.js";
import type { Source } from "./types.js";
import { readWav } from "./wav.js";

const EXAMPLE = '{ language: "de" }';

export class SpeechMethods extends EncoderMethods {
  readonly #runner: Runner;

  protected constructor(runner: Runner) {
    super(runner);
    this.#runner = runner;
  }

  /**
   * Returns what is said in a recording of any length. It warns on the console if the text of a
   * window was cut short.
   */
  async transcribe(audio: Audio, options: TranscribeOptions = {}): Promise<Transcript> {
    this.#runner.require("transcribe");
    const { signal, chunk_windows } = checked(options as TranscribeStreamOptions, EXAMPLE);
    if (signal != null || chunk_windows != null) {
      const problem = `${signal ? "signal" : "chunk_windows"} is only for a stream`;
      throw new InputError(`${problem}: leave it out, or call transcribeStream`);
    }
    const given = this.#runner.seeded(this.#runner.given(options), 1);
    // The file is read within the job, so that a later `release` waits for this call.
    const outputs = await this.#runner.queue(async (run) => run(await withAudio(given, audio)));
    return toTranscript([outputs]);
  }

  /**
   * Returns the segments of `transcribe`, 30 seconds of audio at a time. The bundle must be baked
   * `--with stream`. A bad option is thrown at once, but a fault in the audio comes from the loop.
   */
  transcribeStream(audio: Audio, options: TranscribeStreamOptions = {}): SegmentStream {
    this.#runner.require("transcribe", "stream");
    const { signal, ...parameters } = checked(options, EXAMPLE);
    const given = this.#runner.seeded(this.#runner.given(parameters), 1);
    return new SegmentStream(this.#runner, () => withAudio(given, audio), signal);
  }
}

/** Returns the `given` parameters with the samples, and with what a WAV file says about them. */
async function withAudio(given: Values, audio: Audio): Promise<Values> {
  if (audio instanceof Float32Array) return { ...given, audio };
  if (audio instanceof Int16Array) {
    return { ...given, audio: new Float32Array(audio).map((sample) => sample / 2 ** 15) };
  }
  const { samples, ...layout } = readWav(await open(audio));
  for (const [name, value] of Object.entries(layout)) {
    if (name in given && Number(given[name]) !== value) {
      const problem = `${name} is given as ${given[name]}, but the audio says ${value}`;
      throw new InputError(`${problem}: leave it out`);
    }
  }
  return { ...given, ...layout, audio: samples };
}

async function open(audio: Source) {
  try {
    return await openFile(audio, "the audio");
  } catch (cause) {
    if (cause instanceof BundleError) throw new InputError(cause.message, { cause });
    const kinds = "a WAV file's path, URL, Blob or bytes, a Float32Array or an Int16Array";
    throw new InputError(`audio must be one recording: give ${kinds}`, { cause });
  }
}
