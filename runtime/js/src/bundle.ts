/** The JavaScript wrapper. It feeds and reads tensors: the graph does all the work. */

import type { InferenceSession } from "onnxruntime-common";
import { cut, tokenEstimate } from "./batches.js";
import { BundleError, failedCheck, InputError, oneLine } from "./errors.js";
import { asList, type Feeds, givenIntegers, rowLengths, toFeeds, toTensors } from "./feeds.js";
import { outOfMemoryInCall } from "./out-of-memory.js";
import { type Outputs, toAnswers, toResults, toTokens } from "./outputs.js";
import { inTurn, openSession, QUIET } from "./session.js";
import type {
  Answer,
  AnswerOptions,
  GenerateOptions,
  Metadata,
  OpenOptions,
  Result,
  Runtime,
  Source,
} from "./types.js";

type Texts = string | readonly string[];

const TEXT_INPUT = /^(text|question|context)(_utf8)?$/;
const METHOD_BY_TASK = {
  generate: "generate",
  "question-answering": "answer",
  tokenize: "tokenize",
};

/**
 * A baked model. Calls may overlap: they run one after another.
 *
 * An array may have any length: it is run in batches, and its results keep their order.
 */
export class Bundle {
  /** The source model, the task, the baked defaults and the limits. */
  readonly metadata: Metadata;
  /** The names of the options that this bundle takes. */
  readonly parameters: readonly string[];

  readonly #ort: Runtime;
  #session: InferenceSession | undefined;

  private constructor(ort: Runtime, session: InferenceSession, metadata: Metadata) {
    this.#ort = ort;
    this.#session = session;
    this.metadata = metadata;
    this.parameters = session.inputNames.filter((name) => !TEXT_INPUT.test(name));
  }

  static async open(ort: Runtime, source: Source, options: OpenOptions = {}): Promise<Bundle> {
    if (!ort?.InferenceSession) {
      const cure = "call Bundle.open(ort, file), with onnxruntime-node or onnxruntime-web as ort";
      throw new InputError(`the first argument is no ONNX Runtime: ${cure}`);
    }
    return new Bundle(ort, ...(await openSession(ort, source, options)));
  }

  /**
   * Returns the generated text: a string for a string, and an array for an array.
   * It warns on the console if an input was truncated.
   */
  generate(text: string, options?: GenerateOptions): Promise<string>;
  generate(texts: readonly string[], options?: GenerateOptions): Promise<string[]>;
  async generate(text: Texts, options: GenerateOptions = {}): Promise<unknown> {
    if (Number(options.num_return_sequences ?? this.metadata.defaults.num_return_sequences) > 1) {
      throw new InputError("generate gives one result a text: for num_return_sequences, call run");
    }
    const results = (await this.run(text, options)).flat();
    const cutRows = results.flatMap(({ truncated }, row) => (truncated ? [row] : []));
    if (cutRows.length) {
      const which = typeof text === "string" ? "the text" : `the texts at ${cutRows.join(", ")}`;
      const cure = "split it, or set a higher max_input_length";
      console.warn(`onnxbake: the model read only a part of ${which}: ${cure}`);
    }
    const outputs = results.map(({ output }) => output);
    return typeof text === "string" ? outputs[0] : outputs;
  }

  /** Returns, for each text, its `num_return_sequences` results with all their details. */
  async run(text: Texts, options: GenerateOptions = {}): Promise<Result[][]> {
    return this.#call("generate", { text: asList(text) }, options, toResults);
  }

  /**
   * Returns an answer if both arguments are strings, and otherwise an array of answers.
   * If one is a string and the other an array, the string is paired with each entry of the array.
   */
  answer(question: string, context: string, options?: AnswerOptions): Promise<Answer>;
  answer(questions: readonly string[], context: Texts, options?: AnswerOptions): Promise<Answer[]>;
  answer(question: Texts, contexts: readonly string[], options?: AnswerOptions): Promise<Answer[]>;
  async answer(question: Texts, context: Texts, options: AnswerOptions = {}): Promise<unknown> {
    const rows = (text: Texts, other: Texts) =>
      typeof text === "string" ? asList(other).map(() => text) : (asList(text) as string[]);
    const texts = { question: rows(question, context), context: rows(context, question) };
    const answers = await this.#call("question-answering", texts, options, (outputs, batch) =>
      toAnswers(outputs, batch.context as string[]),
    );
    return typeof question === "string" && typeof context === "string" ? answers[0] : answers;
  }

  /** Returns the token ids of a string, or of each in an array. The task must be `tokenize`. */
  tokenize(text: string): Promise<number[]>;
  tokenize(texts: readonly string[]): Promise<number[][]>;
  async tokenize(text: Texts): Promise<unknown> {
    const rows = await this.#call("tokenize", { text: asList(text) }, {}, toTokens);
    return typeof text === "string" ? rows[0] : rows;
  }

  /** Frees the model's memory, once the calls already made have ended. */
  async release(): Promise<void> {
    const session = this.#session;
    this.#session = undefined;
    await inTurn(async () => session?.release());
  }

  /**
   * Runs the texts in batches, and returns one result for each row, in order.
   * `read` converts a batch's outputs to results. All batches get the same parameters and seed.
   */
  async #call<RowResult>(
    task: Metadata["task"],
    texts: Record<string, unknown[]>,
    options: object,
    read: (outputs: Outputs, batch: Record<string, unknown[]>) => RowResult[],
  ): Promise<RowResult[]> {
    const session = this.#session;
    const bakedTask = this.metadata.task;
    if (!session) throw new BundleError("this bundle was released: open it again");
    if (bakedTask !== task) {
      const cure = `call ${METHOD_BY_TASK[bakedTask]}, or bake with --task ${task}`;
      throw new BundleError(`this bundle's task is ${bakedTask}: ${cure}`);
    }
    const feeds = toFeeds(this.#ort, session, this.#given(options));
    const lengths = rowLengths(texts);
    const batches = cut(lengths, tokenEstimate(this.metadata, givenIntegers(feeds)));

    // All the batches are queued as one job, so that `release` waits for the last of them.
    return inTurn(async () => {
      const results = new Array<RowResult>(lengths.length);
      for (const rows of batches) {
        const batch = select(texts, rows);
        const outputs = await this.#run(session, {
          ...feeds,
          ...toTensors(this.#ort, session, batch),
        });
        for (const [at, result] of read(outputs, batch).entries())
          results[rows[at] as number] = result;
      }
      return results;
    });
  }

  async #run(session: InferenceSession, feeds: Feeds): Promise<Outputs> {
    try {
      return await session.run(feeds, QUIET);
    } catch (cause) {
      throw (
        failedCheck(cause) ??
        outOfMemoryInCall(this.metadata.task, cause) ??
        new BundleError(`ONNX Runtime failed: ${oneLine(cause)}`, { cause })
      );
    }
  }

  #given(options: object): Record<string, unknown> {
    const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value != null));
    const unknown = Object.keys(given).find((name) => !this.parameters.includes(name));
    if (unknown !== undefined) {
      const takes = `it takes ${this.parameters.join(", ") || "none"}`;
      const cure = "check the name, or bake with --expose";
      throw new InputError(`${unknown} is not a parameter of this bundle (${takes}): ${cure}`);
    }
    if (!("seed" in this.metadata.defaults)) {
      given.seed ??= crypto.getRandomValues(new BigInt64Array(1));
    }
    return given;
  }
}

function select(texts: Record<string, unknown[]>, rows: number[]): Record<string, unknown[]> {
  const columns = Object.entries(texts).map(([name, all]) => [name, rows.map((row) => all[row])]);
  return Object.fromEntries(columns);
}
