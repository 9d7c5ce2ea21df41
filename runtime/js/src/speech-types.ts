/** The public types of `transcribe`. */

import type { GenerateOptions, Source } from "./types.js";

/**
 * A WAV file, or samples: floats from -1 to 1, or integers of 16 bits. Samples are taken to be of
 * one channel at 16 kHz, unless the options say otherwise. They must not change during a call.
 */
export type Audio = Source | Float32Array | Int16Array;

type SearchOptions = Pick<
  GenerateOptions,
  | "max_new_tokens"
  | "num_beams"
  | "length_penalty"
  | "repetition_penalty"
  | "no_repeat_ngram_size"
  | "suppress_tokens"
  | "do_sample"
  | "temperature"
  | "top_k"
  | "top_p"
  | "min_p"
  | "seed"
>;

/** An option that is left out has its baked default. Those of the search apply to each window. */
export interface TranscribeOptions extends SearchOptions {
  /** The samples of one channel in a second. A WAV file tells this itself. */
  sampling_rate?: number | undefined;
  /** The channels, whose samples take turns. A WAV file tells this itself. */
  channels?: number | undefined;
  /** The spoken language, such as "de" or "german". The empty string detects it. */
  language?: string | undefined;
  /** Whether to write English, whatever is spoken. */
  translate?: boolean | undefined;
  /** Whether to divide a short clip into segments, as a recording of over 30 seconds always is. */
  timestamps?: boolean | undefined;
  /** A window that rises by fewer decibels is silent. With 0, none is. */
  silence_threshold?: number | undefined;
  /** Drop an unsure window that is likelier than this to hold no speech. */
  no_speech_threshold?: number | undefined;
  /** A window with a lower mean log-probability counts as unsure. */
  logprob_threshold?: number | undefined;
}

export interface TranscribeStreamOptions extends TranscribeOptions {
  /** The windows of 30 seconds to hear in each call of the graph. The default is 1. */
  chunk_windows?: number | undefined;
  /** Stops the stream at its next pause. The signal's reason is then thrown. */
  signal?: AbortSignal | undefined;
}

/** A stretch of speech. Its times are seconds from the start of the recording. */
export interface Segment {
  text: string;
  start: number;
  end: number;
}

/** What is said in a recording. Silence has no text, no language and no segments. */
export interface Transcript {
  text: string;
  /** The code of the spoken language, such as "de", whether it was given or detected. */
  language: string;
  segments: Segment[];
  duration: number;
  output_ids: number[];
  /** Whether the text of some window was cut short by the limit on its tokens. */
  truncated: boolean;
}
