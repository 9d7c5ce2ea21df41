/**
 * Programs are written against what this file lists, so all of it must stay true. Anything may be
 * added to the module. A broken type fails the build, in the line that names it.
 */

import assert from "node:assert/strict";
import { test } from "node:test";
import type {
  InferenceSession,
  InferenceSessionFactory,
  TensorConstructor,
} from "onnxruntime-common";
import * as now from "../src/index.js";

type Texts = string | readonly string[];
type Optional<T> = { [Key in keyof T]?: T[Key] | undefined };

type Source = string | URL | Blob | Uint8Array | ArrayBuffer;
type Runtime = { InferenceSession: InferenceSessionFactory; Tensor: TensorConstructor };
type OpenOptions = Optional<{ data: Source; session: InferenceSession.SessionOptions }>;
type AnswerOptions = Optional<{ max_answer_length: number; handle_impossible_answer: boolean }>;
type GenerateOptions = Optional<{
  max_length: number;
  max_new_tokens: number;
  min_length: number;
  min_new_tokens: number;
  num_beams: number;
  num_return_sequences: number;
  no_repeat_ngram_size: number;
  top_k: number;
  temperature: number;
  top_p: number;
  min_p: number;
  repetition_penalty: number;
  length_penalty: number;
  do_sample: boolean;
  seed: number | bigint;
  forced_bos_token_id: number;
  suppress_tokens: readonly number[];
  eos_token_id: number | readonly number[];
  stop: Texts;
  max_input_length: number;
  apply_template: boolean;
}>;

type Answer = { answer: string; score: number; start: number; end: number };
type Result = {
  output: string;
  output_ids: number[];
  score: number;
  finish_reason: string;
  input_ids: number[];
  truncated: boolean;
};
type Metadata = {
  readonly format: number;
  readonly model: string;
  readonly task: string;
  readonly defaults: Readonly<Record<string, unknown>>;
  readonly limits: Readonly<Record<string, number | null>>;
  readonly [key: string]: unknown;
};

/** These compile only if `Narrow` fits `Wide`, and if `Now` takes every key and value of `Then`. */
type Fits<Narrow extends Wide, Wide> = Narrow;
type Takes<Now, Then extends Now & Record<Exclude<keyof Then, keyof Now>, never>> = Then;

export type ReleasedTypes = [
  Fits<Source, now.Source>,
  Fits<Runtime, now.Runtime>,
  Takes<now.OpenOptions, OpenOptions>,
  Takes<now.AnswerOptions, AnswerOptions>,
  Takes<now.GenerateOptions, GenerateOptions>,
  Fits<now.Answer, Answer>,
  Fits<now.Result, Result>,
  Fits<"eos" | "length" | "stop", now.Result["finish_reason"]>,
  Fits<now.Metadata, Metadata>,
  Fits<"generate" | "question-answering" | "tokenize", now.Metadata["task"]>,
];

/** Each released signature, with and without its options. This is compiled, and never run. */
export async function releasedCalls(
  [ort, source, opening]: [Runtime, Source, OpenOptions],
  [text, texts, either]: [string, readonly string[], Texts],
  [generating, answering]: [GenerateOptions, AnswerOptions],
): Promise<void> {
  (await now.Bundle.open(ort, source)) satisfies now.Bundle;
  const bundle: now.Bundle = await now.Bundle.open(ort, source, opening);
  bundle.metadata satisfies Metadata;
  bundle.parameters satisfies readonly string[];
  [bundle.generate(text), bundle.generate(text, generating)] satisfies Promise<string>[];
  [bundle.generate(texts), bundle.generate(texts, generating)] satisfies Promise<string[]>[];
  [bundle.run(either), bundle.run(either, generating)] satisfies Promise<Result[][]>[];
  [bundle.answer(text, text), bundle.answer(text, text, answering)] satisfies Promise<Answer>[];
  [bundle.answer(texts, either), bundle.answer(texts, either, answering)] satisfies Promise<
    Answer[]
  >[];
  [bundle.answer(either, texts), bundle.answer(either, texts, answering)] satisfies Promise<
    Answer[]
  >[];
  bundle.tokenize(text) satisfies Promise<number[]>;
  bundle.tokenize(texts) satisfies Promise<number[][]>;
  bundle.release() satisfies Promise<void>;
}

test("the released methods are there at run time", () => {
  assert.equal(typeof now.Bundle.open, "function");
  for (const name of ["generate", "run", "answer", "tokenize", "release"] as const) {
    assert.equal(typeof now.Bundle.prototype[name], "function", name);
  }
});

test("the released errors keep their names, arguments and bases", () => {
  const { OnnxbakeError, BundleError, InputError } = now;
  for (const [name, Released] of Object.entries({ OnnxbakeError, BundleError, InputError })) {
    const error = new Released("message", { cause: 1 });
    assert(error instanceof now.OnnxbakeError && error instanceof Error, name);
    assert.deepEqual([error.name, error.message, error.cause], [name, "message", 1]);
  }
});

// What version 0.2.0 added.

type Message = { role: "system" | "user" | "assistant"; content: string };
type MappingOptions = OpenOptions & Optional<{ weights: "copied" | "mapped" }>;
type ConstrainedOptions = GenerateOptions &
  Optional<{ choices: readonly string[]; grammar: Int32Array | readonly [] }>;
type StreamOptions = ConstrainedOptions & Optional<{ chunk_tokens: number; signal: AbortSignal }>;
type ConversationOptions = StreamOptions & Optional<{ system: string }>;
type EncoderOptions = Optional<{
  max_input_length: number;
  signal: AbortSignal;
  onTruncated: (indices: number[]) => void;
}>;
type EmbedOptions = EncoderOptions & Optional<{ prompt: string }>;
type ClassifyOptions = EncoderOptions & Optional<{ text_pair: Texts }>;

type Classification = { label: string; score: number; scores: Record<string, number> };
type Entity = { label: string; text: string; score: number; start: number; end: number };
type EncoderTask = "embed" | "rerank" | "text-classification" | "token-classification";

export type ReleasedTypes020 = [
  Takes<now.Message, Message>,
  Takes<now.OpenOptions, MappingOptions>,
  Takes<now.GenerateOptions, ConstrainedOptions>,
  Takes<now.StreamOptions, StreamOptions>,
  Takes<now.ConversationOptions, ConversationOptions>,
  Takes<now.EncoderOptions, EncoderOptions>,
  Takes<now.EmbedOptions, EmbedOptions>,
  Takes<now.ClassifyOptions, ClassifyOptions>,
  Fits<now.Classification, Classification>,
  Fits<now.Entity, Entity>,
  Fits<EncoderTask, now.Metadata["task"]>,
  Fits<now.Metadata["features"], readonly string[] | undefined>,
  Fits<now.Metadata["labels"], readonly string[] | undefined>,
  Fits<now.Metadata["prompts"], Readonly<Record<string, string>> | undefined>,
  Fits<now.Metadata["dimensions"], number | undefined>,
];

/** The signatures of streams, chats and grammars. This is compiled, and never run. */
export async function releasedStreamCalls(
  [bundle, source]: [now.Bundle, Source],
  [text, messages]: [string, readonly Message[]],
  [generating, streaming, talking]: [ConstrainedOptions, StreamOptions, ConversationOptions],
): Promise<void> {
  now.readGrammar(source) satisfies Promise<Int32Array>;
  [bundle.chat(messages), bundle.chat(messages, generating)] satisfies Promise<string>[];
  [bundle.stream(text), bundle.stream(text, streaming)] satisfies now.TextStream[];
  bundle.stream(messages) satisfies now.TextStream;
  const stream: now.TextStream = bundle.stream(messages, streaming);
  for await (const piece of stream) piece satisfies string;
  [stream.next(), stream.return()] satisfies Promise<IteratorResult<string, void>>[];
  stream.result satisfies Result | undefined;

  bundle.conversation() satisfies now.Conversation;
  const talk: now.Conversation = bundle.conversation(talking);
  [talk.send(text), talk.send(text, streaming)] satisfies Promise<string>[];
  [talk.stream(text), talk.stream(text, streaming)] satisfies now.TextStream[];
  talk.messages satisfies { role: string; content: string }[];
  talk.messages = [...messages];
  talk.lastResult satisfies Result | undefined;
}

/** The signatures of the tasks with an encoder. This is compiled, and never run. */
export function releasedEncoderCalls(
  bundle: now.Bundle,
  [text, texts, either]: [string, readonly string[], Texts],
  [options, embedding, classifying]: [EncoderOptions, EmbedOptions, ClassifyOptions],
): void {
  [bundle.embed(text), bundle.embed(text, embedding)] satisfies Promise<Float32Array>[];
  [bundle.embed(texts), bundle.embed(texts, embedding)] satisfies Promise<Float32Array[]>[];
  [bundle.rerank(text, text), bundle.rerank(text, text, options)] satisfies Promise<number>[];
  bundle.rerank(either, texts) satisfies Promise<number[]>;
  bundle.rerank(either, texts, options) satisfies Promise<number[]>;
  [bundle.classify(text), bundle.classify(text, classifying)] satisfies Promise<Classification>[];
  bundle.classify(texts) satisfies Promise<Classification[]>;
  bundle.classify(texts, classifying) satisfies Promise<Classification[]>;
  [bundle.entities(text), bundle.entities(text, options)] satisfies Promise<Entity[]>[];
  [bundle.entities(texts), bundle.entities(texts, options)] satisfies Promise<Entity[][]>[];
}

test("the functions that 0.2.0 added are there at run time", () => {
  assert.equal(typeof now.readGrammar, "function");
  const methods = ["stream", "chat", "conversation", "embed", "rerank", "classify", "entities"];
  for (const name of methods) {
    assert.equal(typeof Reflect.get(now.Bundle.prototype, name), "function", name);
  }
});
