/** The JavaScript wrapper. It feeds and reads tensors: the graph does all the work. */

import { callInBatches } from "./batched-call.js";
import { Conversation } from "./conversation.js";
import { toChoice } from "./encoder-outputs.js";
import type { Classification } from "./encoder-types.js";
import { BundleError, InputError } from "./errors.js";
import { asList, shown } from "./feeds.js";
import { throwIfIncomplete } from "./incomplete.js";
import { toPrompt } from "./messages.js";
import { type Outputs, scalar, toAnswers, toResults, toTokens } from "./outputs.js";
import { replyInPieces, toRequest, wholeReply } from "./reply.js";
import { Runner } from "./runner.js";
import { openSession } from "./session.js";
import { SpeechMethods } from "./speech-methods.js";
import { TextStream } from "./text-stream.js";
import type { ChatResponse } from "./tool-types.js";
import { refuseTools, toResponse } from "./tools.js";
import { CONVERSATION, TEXT, warnIfTruncated } from "./truncation.js";
import type {
  Answer,
  AnswerOptions,
  ConversationOptions,
  Generated,
  GenerateOptions,
  Message,
  Metadata,
  OpenOptions,
  RespondOptions,
  Result,
  Runtime,
  Source,
  StreamOptions,
  Texts,
} from "./types.js";

/**
 * A baked model. Calls may overlap: they run one after another. `EncoderMethods` has `embed`,
 * `rerank`, `classify` and `entities`, and `SpeechMethods` has `transcribe`.
 *
 * An array may have any length: it is run in batches, and its results keep their order.
 */
export class Bundle extends SpeechMethods {
  /** The source model, the task, the baked defaults and the limits. */
  readonly metadata: Metadata;
  /** The names of the options that this bundle takes. */
  readonly parameters: readonly string[];

  readonly #runner: Runner;

  private constructor(runner: Runner) {
    super(runner);
    this.#runner = runner;
    this.metadata = runner.metadata;
    this.parameters = runner.parameters;
  }

  static async open(ort: Runtime, source: Source, options: OpenOptions = {}): Promise<Bundle> {
    if (!ort?.InferenceSession) {
      const cure = "call Bundle.open(ort, file), with onnxruntime-node or onnxruntime-web as ort";
      throw new InputError(`the first argument is no ONNX Runtime: ${cure}`);
    }
    return new Bundle(new Runner(ort, ...(await openSession(ort, source, options))));
  }

  /**
   * Returns the generated text: a string for a string, and an array for an array. When
   * `num_return_sequences` is above 1, each string is an array of that many instead.
   *
   * It warns on the console if an input was truncated. It throws an `IncompleteAnswerError` if an
   * answer ends before it meets its choices or its grammar, and so do chats and streams.
   */
  generate<N extends number>(text: string, options?: GenerateOptions<N>): Promise<Generated<N>>;
  generate<N extends number>(
    texts: readonly string[],
    options?: GenerateOptions<N>,
  ): Promise<Generated<N>[]>;
  async generate(text: Texts, options: GenerateOptions = {}): Promise<unknown> {
    const asked = { ...options }; // The caller may change the object while the call runs.
    const only = typeof text === "string" && TEXT;
    const outputs = this.#outputs(await this.run(text, asked), asked, only);
    return only ? outputs[0] : outputs;
  }

  /** Returns, for each text, its `num_return_sequences` results with all their details. */
  async run(text: Texts, options: GenerateOptions = {}): Promise<Result[][]> {
    this.#runner.require("generate");
    refuseStreamOptions(options);
    return callInBatches(this.#runner, { text: asList(text) }, options, toResults);
  }

  /**
   * Returns the answer to a text, or to messages, in pieces. The bundle must be baked `--with
   * stream`. A bad argument is thrown at once, but a fault that the graph finds comes from the loop.
   */
  stream(input: string | readonly Message[], options: StreamOptions = {}): TextStream {
    const isChat = Array.isArray(input) && !input.some((item) => typeof item === "string");
    if (isChat) this.#runner.require("generate", "stream", "messages");
    else this.#runner.require("generate", "stream");
    if (!isChat && typeof input !== "string") {
      const cure = "for several texts, call generate";
      throw new InputError(`stream takes one string, or an array of { role, content }: ${cure}`);
    }
    const prompt = isChat ? toPrompt(this.#runner, input) : { text: input };
    return new TextStream(toRequest(this.#runner, prompt, options), (request) =>
      replyInPieces(this.#runner, request, {}),
    );
  }

  /**
   * Returns the answer to the last of the messages, as `generate` does for one text. The bundle
   * must be baked `--with messages`.
   */
  async chat<N extends number>(
    messages: readonly Message[],
    options: GenerateOptions<N> = {},
  ): Promise<Generated<N>> {
    this.#runner.require("generate", "messages");
    refuseStreamOptions(options);
    const asked = { ...options };
    const given = this.#runner.given(asked);
    refuseTools(given, "chat");
    const values = { ...toPrompt(this.#runner, messages), ...this.#runner.seeded(given, 1) };
    const rows = toResults(await this.#runner.queue((run) => run(values)));
    return this.#outputs(rows, asked, CONVERSATION)[0] as Generated<N>;
  }

  /**
   * Returns the model's turn after the messages: its text, its reasoning and its calls of `tools`.
   * A call that is cut short throws an `IncompleteAnswerError`.
   */
  async respond(messages: readonly Message[], options: RespondOptions = {}): Promise<ChatResponse> {
    this.#runner.require("generate", "messages");
    refuseStreamOptions(options);
    const request = toRequest(this.#runner, toPrompt(this.#runner, messages), options);
    return toResponse((await wholeReply(this.#runner, request)).result);
  }

  /**
   * Returns the likeliest of the `choices` as the whole answer to a text or to messages. Its `scores`
   * are the model's probabilities of the choices, scaled to add up to 1. The bundle must be baked
   * `--with scores`.
   */
  async choose(
    prompt: string | readonly Message[],
    choices: readonly string[],
    options: GenerateOptions = {},
  ): Promise<Classification> {
    this.#runner.require("generate", "scores");
    if (!Array.isArray(choices)) {
      throw new InputError(`choices must be an array of strings, not ${shown(choices)}`);
    }
    const copy = [...choices];
    const outputs = await this.#runOne(prompt, { ...options, choices: copy, score_choices: true });
    const which = typeof prompt === "string" ? TEXT : CONVERSATION;
    warnIfTruncated([scalar(outputs.truncated, 0) !== 0], which);
    return toChoice(outputs, copy);
  }

  /**
   * Returns the length of a text or of messages as a prompt, even if that is too long to run. It
   * counts the chat template, unless `apply_template` is false, and any `tools`.
   */
  async countTokens(
    prompt: string | readonly Message[],
    options: RespondOptions = {},
  ): Promise<number> {
    this.#runner.require("generate");
    if (!("counted_tokens" in this.metadata.limits)) {
      const cure = "bake it again, and leave max_new_tokens exposed";
      throw new BundleError(`this bundle cannot count tokens: ${cure}`);
    }
    const [ids = []] = toTokens(await this.#runOne(prompt, { ...options, max_new_tokens: 0 }));
    return ids.length;
  }

  /** Begins a conversation. The bundle must be baked `--with messages`. */
  conversation(options: ConversationOptions = {}): Conversation {
    if (typeof options !== "object" || options === null) {
      throw new InputError("conversation takes an object of options: give { system: text }");
    }
    return new Conversation(this.#runner, options);
  }

  /**
   * Returns an answer if both arguments are strings, and otherwise an array of answers.
   * If one is a string and the other an array, the string is paired with each entry of the array.
   */
  answer(question: string, context: string, options?: AnswerOptions): Promise<Answer>;
  answer(questions: readonly string[], context: Texts, options?: AnswerOptions): Promise<Answer[]>;
  answer(question: Texts, contexts: readonly string[], options?: AnswerOptions): Promise<Answer[]>;
  async answer(question: Texts, context: Texts, options: AnswerOptions = {}): Promise<unknown> {
    this.#runner.require("question-answering");
    const rows = (text: Texts, other: Texts) =>
      typeof text === "string" ? asList(other).map(() => text) : (asList(text) as string[]);
    const texts = { question: rows(question, context), context: rows(context, question) };
    const answers = await callInBatches(this.#runner, texts, options, (outputs, batch) =>
      toAnswers(outputs, batch.context as string[]),
    );
    return typeof question === "string" && typeof context === "string" ? answers[0] : answers;
  }

  /** Returns the token ids of a string, or of each in an array. The task must be `tokenize`. */
  tokenize(text: string): Promise<number[]>;
  tokenize(texts: readonly string[]): Promise<number[][]>;
  async tokenize(text: Texts): Promise<unknown> {
    this.#runner.require("tokenize");
    const rows = await callInBatches(this.#runner, { text: asList(text) }, {}, toTokens);
    return typeof text === "string" ? rows[0] : rows;
  }

  /** Frees the model's memory, once the calls already made have ended. */
  release(): Promise<void> {
    return this.#runner.release();
  }

  #runOne(prompt: string | readonly Message[], options: object): Promise<Outputs> {
    if (typeof prompt !== "string") this.#runner.require("generate", "messages");
    const texts = typeof prompt === "string" ? { text: prompt } : toPrompt(this.#runner, prompt);
    const values = { ...texts, ...this.#runner.seeded(this.#runner.given(options), 1) };
    return this.#runner.queue((run) => run(values));
  }

  /** Checks the results, and returns the text of each row's only one, or an array of several. */
  #outputs(rows: Result[][], options: GenerateOptions, only: string | false): unknown[] {
    const truncated = rows.map(([first]) => Boolean(first?.truncated));
    warnIfTruncated(truncated, only);
    throwIfIncomplete(this.metadata, options, rows);
    return rows.map((row) => (row.length > 1 ? row.map(({ output }) => output) : row[0]?.output));
  }
}

function refuseStreamOptions({ chunk_tokens, signal }: StreamOptions): void {
  for (const [name, value] of Object.entries({ chunk_tokens, signal })) {
    if (value != null)
      throw new InputError(`${name} is only for a stream: leave it out, or call stream`);
  }
}
