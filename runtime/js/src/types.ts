/** The public types. Parameters and results have the names that they have in the graph. */

import type {
  InferenceSession,
  InferenceSessionFactory,
  TensorConstructor,
} from "onnxruntime-common";
import type { MessageToolCall, ToolCall, ToolOptions } from "./tool-types.js";

/** The module `onnxruntime-node`, or an entry point of `onnxruntime-web`. */
export interface Runtime {
  readonly InferenceSession: InferenceSessionFactory;
  readonly Tensor: TensorConstructor;
}

/** A file. A string is a path in Node, and a URL elsewhere. */
export type Source = string | URL | Blob | Uint8Array | ArrayBuffer;

export type Texts = string | readonly string[];

/** What is generated for one text: an array if `num_return_sequences`, which is `N`, is above 1. */
export type Generated<N extends number> = 1 extends N ? string : string[];

export interface OpenOptions {
  /** The data file of a bundle over 2 GB. For a path or a URL, it is found beside the bundle. */
  data?: Source | undefined;
  /**
   * With `"mapped"`, onnxruntime-node takes less memory to load a path. The file must then not
   * change while the bundle is open. Other runtimes and sources cannot be mapped.
   */
  weights?: "copied" | "mapped" | undefined;
  /** With `false`, the files are not read to compare their checksums. Their sizes are still checked. */
  checksum?: boolean | undefined;
  /** Passed to ONNX Runtime, as in `{ intraOpNumThreads: 2 }`. Only the CPU's provider is allowed. */
  session?: InferenceSession.SessionOptions | undefined;
}

export interface Metadata {
  readonly format: number;
  readonly model: string;
  readonly task:
    | "generate"
    | "question-answering"
    | "tokenize"
    | "embed"
    | "rerank"
    | "text-classification"
    | "zero-shot-classification"
    | "token-classification"
    | "transcribe";
  readonly defaults: Readonly<Record<string, unknown>>;
  readonly limits: Readonly<Record<string, number | null>>;
  /** What the bundle was baked `--with`. */
  readonly features: readonly string[];
  /** The method of `Bundle` for its task. */
  readonly method: string;
  /** The names of the graph's inputs, by their role. */
  readonly inputs: Readonly<Record<"data" | "list" | "parameter", readonly string[]>>;
  /** How a long array is split into batches. */
  readonly batch: Record<"rows" | "bytes" | "seeds" | "tokens" | "template_bytes", number> &
    Record<"input_tokens" | "sequences" | "new_tokens", (string | number)[][]>;
  /** The labels of a bundle that classifies texts or finds entities. */
  readonly labels?: readonly string[];
  /** The text of each prompt of a bundle that embeds or reranks, by its name. */
  readonly prompts?: Readonly<Record<string, string>>;
  /** The length of an embedding. */
  readonly dimensions?: number;
  readonly [key: string]: unknown;
}

/** An option that is left out has its baked default. An empty array clears a baked list. */
export interface GenerateOptions<N extends number = number> {
  /** Most tokens in a result, with the start token or the prompt. */
  max_length?: number | undefined;
  /** Most tokens to generate. */
  max_new_tokens?: number | undefined;
  /** Fewest tokens before EOS, with the start token or the prompt. */
  min_length?: number | undefined;
  /** Fewest tokens to generate before EOS. */
  min_new_tokens?: number | undefined;
  /** Beams to search with. */
  num_beams?: number | undefined;
  /** Results for each text. A stream or a conversation has only one. */
  num_return_sequences?: N | undefined;
  /** Size of n-grams that may not recur. */
  no_repeat_ngram_size?: number | undefined;
  /** Sample among this many tokens; 0 for all. */
  top_k?: number | undefined;
  /** Divides the logits; 0 means no sampling. */
  temperature?: number | undefined;
  /** Sample among the likeliest tokens with this mass. */
  top_p?: number | undefined;
  /** Drop tokens below this share of the likeliest. */
  min_p?: number | undefined;
  /** Above 1, discourages repeats. */
  repetition_penalty?: number | undefined;
  /** A beam's score is divided by length ** this. */
  length_penalty?: number | undefined;
  /** Whether to sample. */
  do_sample?: boolean | undefined;
  /** Makes sampling repeatable. Any signed 64-bit integer; beyond 2 ** 53, give a bigint. */
  seed?: number | bigint | undefined;
  /** The first token to generate; -1 clears the default. */
  forced_bos_token_id?: number | undefined;
  /** Tokens never to generate. */
  suppress_tokens?: readonly number[] | undefined;
  /** Tokens that end a result. */
  eos_token_id?: number | readonly number[] | undefined;
  /** The output ends before the first of these strings. */
  stop?: string | readonly string[] | undefined;
  /** Longer input is cut to this many tokens. */
  max_input_length?: number | undefined;
  /** Whether to wrap the text in the baked prefix or chat template. */
  apply_template?: boolean | undefined;
  /** The output is exactly one of these texts. The bundle must be baked `--with grammar`. */
  choices?: readonly string[] | undefined;
  /** The output matches what `readGrammar` has read. The bundle must be baked `--with grammar`. */
  grammar?: Int32Array | readonly [] | undefined;
}

export interface RespondOptions extends GenerateOptions, ToolOptions {}

export interface StreamOptions extends RespondOptions {
  /** Tokens to generate for each piece. By default it is from 1 to 16, by the model's speed. */
  chunk_tokens?: number | undefined;
  /** Stops the answer at its next pause. The signal's reason is then thrown. */
  signal?: AbortSignal | undefined;
}

/** All but `system` are defaults for each turn. */
export interface ConversationOptions extends StreamOptions {
  /** The system message. It replaces a baked one. */
  system?: string | undefined;
}

export interface Message {
  /** The role `tool` is that of a call's result. */
  role: "system" | "user" | "assistant" | "tool";
  content: string;
  /** The calls that the assistant made after its `content`. */
  tool_calls?: readonly MessageToolCall[] | undefined;
  /** The call that a result answers. Without it, results are in the order of their calls. */
  tool_call_id?: string | undefined;
  /** The tool that gave a result. It is not needed, as the call names it. */
  name?: string | undefined;
}

export interface AnswerOptions {
  /** Most tokens in an answer, before it is widened to whole words. */
  max_answer_length?: number | undefined;
  /** Whether there may be no answer. */
  handle_impossible_answer?: boolean | undefined;
}

/** One generated sequence, and the input that it came from. */
export interface Result {
  output: string;
  output_ids: number[];
  score: number;
  /** The last two mean that the turn was cut short in its calls, or before a required one. */
  finish_reason:
    | "eos"
    | "length"
    | "stop"
    | "tool_calls"
    | "length_in_tool_calls"
    | "stop_in_tool_calls";
  input_ids: number[];
  truncated: boolean;
  /** A result has these if its bundle was baked `--with reasoning` or `--with tools`. */
  reasoning?: string;
  tool_calls?: ToolCall[];
}

/** `answer` is `context.slice(start, end)`. No answer is the empty string, with both offsets 0. */
export interface Answer {
  answer: string;
  score: number;
  start: number;
  end: number;
}
