/** The methods of `Bundle` for the tasks that read a text with an encoder. */

import { type Columns, callInBatches } from "./batched-call.js";
import { toClassifications, toEmbeddings, toEntities, toScores } from "./encoder-outputs.js";
import type {
  Classification,
  ClassifyOptions,
  EmbedOptions,
  EncoderOptions,
  Entity,
} from "./encoder-types.js";
import { InputError } from "./errors.js";
import { asList, shown } from "./feeds.js";
import { type Outputs, scalar } from "./outputs.js";
import type { Runner } from "./runner.js";
import { checkSignal } from "./signals.js";
import { TEXT, truncatedRows, warnIfTruncated } from "./truncation.js";
import type { Metadata, Texts } from "./types.js";

/**
 * Each method gives one result for a string, and an array of them for an array. A text that is too
 * long for the model is cut, with a warning on the console or a call of `onTruncated`.
 */
export class EncoderMethods {
  readonly #runner: Runner;

  protected constructor(runner: Runner) {
    this.#runner = runner;
  }

  /** Returns the vector of each text. */
  embed(text: string, options?: EmbedOptions): Promise<Float32Array>;
  embed(texts: readonly string[], options?: EmbedOptions): Promise<Float32Array[]>;
  async embed(text: Texts, options: EmbedOptions = {}): Promise<unknown> {
    return this.#encode("embed", text, {}, checked(options, "{ prompt: name }"), toEmbeddings);
  }

  /**
   * Returns each text's score, in the order of the texts. A higher one fits the query better.
   * There may also be a query for each text.
   */
  rerank(query: string, text: string, options?: EmbedOptions): Promise<number>;
  rerank(query: Texts, texts: readonly string[], options?: EmbedOptions): Promise<number[]>;
  async rerank(query: Texts, text: Texts, options: EmbedOptions = {}): Promise<unknown> {
    return this.#encode("rerank", text, { query }, checked(options), toScores);
  }

  /** Returns each text's best label, with the scores of all labels. Zero-shot needs `labels`. */
  classify(text: string, options?: ClassifyOptions): Promise<Classification>;
  classify(texts: readonly string[], options?: ClassifyOptions): Promise<Classification[]>;
  async classify(text: Texts, options: ClassifyOptions = {}): Promise<unknown> {
    const { text_pair, ...rest } = checked(options, "{ text_pair: text }");
    const others = text_pair == null ? {} : { text_pair };
    const { task, labels: baked = [] } = this.#runner.metadata;
    const isZeroShot = task === "zero-shot-classification";
    if (isZeroShot && text_pair != null) {
      throw new InputError("this bundle takes labels, and no pairs: leave text_pair out");
    }
    if (!Array.isArray(rest.labels ?? [])) {
      throw new InputError(`labels must be an array of strings, not ${shown(rest.labels)}`);
    }
    const labels = [...(rest.labels ?? baked)];
    return this.#encode(isZeroShot ? task : "text-classification", text, others, rest, (outputs) =>
      toClassifications(outputs, labels),
    );
  }

  /** Returns each text's entities, in order. A long text is read whole, in windows. */
  entities(text: string, options?: EncoderOptions): Promise<Entity[]>;
  entities(texts: readonly string[], options?: EncoderOptions): Promise<Entity[][]>;
  async entities(text: Texts, options: EncoderOptions = {}): Promise<unknown> {
    return this.#encode("token-classification", text, {}, checked(options), (outputs, batch) =>
      toEntities(outputs, batch.text as string[]),
    );
  }

  /** `others` are the other text inputs. Each has one string for all texts, or one for each. */
  async #encode(
    task: Metadata["task"],
    text: Texts,
    others: Record<string, unknown>,
    { signal, onTruncated, ...parameters }: EncoderOptions,
    read: (outputs: Outputs, batch: Columns) => unknown[],
  ): Promise<unknown> {
    this.#runner.require(task);
    const [texts, isOneText] = [asList(text), typeof text === "string"];
    const columns: Columns = { text: texts };
    for (const [name, other] of Object.entries(others)) {
      columns[name] = Array.isArray(other) ? asList(other) : texts.map(() => other);
    }
    const readRows = (outputs: Outputs, batch: Columns) =>
      read(outputs, batch).map((result, at) => ({ result, flag: scalar(outputs.truncated, at) }));
    const rows = await callInBatches(this.#runner, columns, parameters, readRows, signal);

    const truncated = rows.map(({ flag }) => flag !== 0);
    if (onTruncated && truncated.includes(true)) onTruncated(truncatedRows(truncated));
    else warnIfTruncated(truncated, isOneText && TEXT);
    return isOneText ? rows[0]?.result : rows.map(({ result }) => result);
  }
}

/** Python takes a prompt or a pair where these methods take options, so `example` shows the cure. */
export function checked<Options extends EncoderOptions>(
  options: Options,
  example = "{ max_input_length: tokens }",
): Options {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new InputError(`the options must be an object: give one such as ${example}`);
  }
  checkSignal(options.signal);
  if (options.onTruncated != null && typeof options.onTruncated !== "function") {
    throw new InputError(`onTruncated must be a function, not ${shown(options.onTruncated)}`);
  }
  return options;
}
