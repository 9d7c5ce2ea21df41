/** Makes single calls of a bundle's session, and checks what the bundle can be asked for. */

import type { InferenceSession } from "onnxruntime-common";
import { BundleError, failedCheck, InputError, oneLine } from "./errors.js";
import { copied, type Feeds, Inputs, type Values } from "./feeds.js";
import { CONSTRAINTS } from "./grammar.js";
import { outOfMemoryInCall } from "./out-of-memory.js";
import type { Outputs } from "./outputs.js";
import { inTurn, QUIET } from "./session.js";
import { isNextState, stateReader } from "./state.js";
import type { Metadata, Runtime } from "./types.js";

const NOT_A_PARAMETER = /^((text|question|context|query|text_pair)(_utf8)?|role|state\..*)$/;
/** The method of any other task has that task's name. */
const METHOD_BY_TASK: Record<string, string> = {
  "question-answering": "answer",
  "text-classification": "classify",
  "token-classification": "entities",
};
const PURPOSE_BY_FEATURE = {
  stream: "stream",
  messages: "take messages",
  grammar: "take choices or a grammar",
};

type Feature = keyof typeof PURPOSE_BY_FEATURE;

/** Runs the session once. The outputs hold `next_state.*` only if a `state` is given, even `{}`. */
export type Run = (values: Values, state?: Feeds) => Promise<Outputs>;

export class Runner {
  readonly metadata: Metadata;
  readonly parameters: readonly string[];
  /** Returns the state among a call's outputs, as the inputs of the next call. */
  readonly nextState: (outputs: Outputs) => Feeds;

  readonly #inputs: Inputs;
  /** The outputs that are read. A text is read from its `_utf8` twin if there is one. */
  readonly #withState: readonly string[];
  readonly #withoutState: readonly string[];
  #session: InferenceSession | undefined;

  constructor(ort: Runtime, session: InferenceSession, metadata: Metadata) {
    const outputs = session.outputNames;
    this.#inputs = new Inputs(ort, session);
    this.#withState = outputs.filter((name) => !outputs.includes(`${name}_utf8`));
    this.#withoutState = this.#withState.filter((name) => !isNextState(name));
    this.nextState = stateReader(outputs);
    this.#session = session;
    this.metadata = metadata;
    this.parameters = session.inputNames.filter((name) => !NOT_A_PARAMETER.test(name));
  }

  has(feature: Feature): boolean {
    return this.metadata.features?.includes(feature) ?? false;
  }

  /** Throws unless the bundle is open, and was baked for this task and with these features. */
  require(task: Metadata["task"], ...features: Feature[]): void {
    this.#openSession();
    const bakedTask = this.metadata.task;
    if (bakedTask !== task) {
      const cure = `call ${METHOD_BY_TASK[bakedTask] ?? bakedTask}, or bake with --task ${task}`;
      throw new BundleError(`this bundle's task is ${bakedTask}: ${cure}`);
    }
    const missing = features.filter((feature) => !this.has(feature));
    if (missing.length) {
      const purposes = missing.map((feature) => PURPOSE_BY_FEATURE[feature]).join(" or ");
      throw new BundleError(`this bundle cannot ${purposes}: bake it with --with ${missing}`);
    }
  }

  /** Checks the names and types of the options, and returns a copy of those that are given. */
  given(options: object): Values {
    const entries = Object.entries(options).filter(([, value]) => value != null);
    const given: Values = Object.fromEntries(entries.map(([name, value]) => [name, copied(value)]));
    if ("chunk_tokens" in given) this.require("generate", "stream");
    if (CONSTRAINTS.some((name) => name in given)) this.require("generate", "grammar");
    const unknown = Object.keys(given).find((name) => !this.parameters.includes(name));
    if (unknown !== undefined) {
      const takes = `it takes ${this.parameters.join(", ") || "none"}`;
      const cure = "check the name, or bake with --expose";
      throw new InputError(`${unknown} is not a parameter of this bundle (${takes}): ${cure}`);
    }
    const seed: unknown = Reflect.get(options, "seed");
    if (Array.isArray(seed) || ArrayBuffer.isView(seed)) {
      throw new InputError("seed takes one value: leave it out, and each row draws by itself");
    }
    this.feeds(given);
    return given;
  }

  /**
   * Returns the parameters for a batch of so many texts. If no seed is given or baked, they get a
   * random one for each text, or one for all where the bundle does not take that many.
   */
  seeded(given: Values, texts: number): Values {
    const { defaults, limits } = this.metadata;
    if ("seed" in given || "seed" in defaults || !this.parameters.includes("seed")) return given;
    const count = texts <= (limits.seeds ?? 1) ? texts : 1;
    return { ...given, seed: crypto.getRandomValues(new BigInt64Array(count)) };
  }

  /** Throws `message` if the options, or else the baked defaults, ask for several results. */
  requireOneResult(options: { num_return_sequences?: unknown }, message: string): void {
    const count = options.num_return_sequences ?? this.metadata.defaults.num_return_sequences;
    if (Number(count) > 1) throw new InputError(message);
  }

  /** Returns a tensor for each value. It throws if a value does not fit its input's type. */
  feeds(values: Values): Feeds {
    this.#openSession();
    return this.#inputs.tensors(values);
  }

  /** Queues `job`, which may make any number of calls. A later `release` waits for it to end. */
  queue<T>(job: (run: Run) => Promise<T>): Promise<T> {
    const session = this.#openSession();
    return inTurn(() => job((values, state) => this.#run(session, values, state)));
  }

  async release(): Promise<void> {
    const session = this.#session;
    this.#session = undefined;
    await inTurn(async () => session?.release());
  }

  #openSession(): InferenceSession {
    if (!this.#session) throw new BundleError("this bundle was released: open it again");
    return this.#session;
  }

  async #run(session: InferenceSession, values: Values, state?: Feeds): Promise<Outputs> {
    const feeds = { ...this.#inputs.empty(), ...this.#inputs.tensors(values), ...state };
    const fetches = state ? this.#withState : this.#withoutState;
    try {
      return await session.run(feeds, fetches, QUIET);
    } catch (cause) {
      throw (
        failedCheck(cause) ??
        outOfMemoryInCall(this.metadata.task, cause) ??
        new BundleError(`ONNX Runtime failed: ${oneLine(cause)}`, { cause })
      );
    }
  }
}
