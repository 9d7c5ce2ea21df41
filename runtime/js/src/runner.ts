/** Makes single calls of a bundle's session, and checks what the bundle can be asked for. */

import type { InferenceSession } from "onnxruntime-common";
import { BundleError, failedCheck, InputError, oneLine } from "./errors.js";
import { copied, type Feeds, Inputs, shown, type Values } from "./feeds.js";
import { CONSTRAINTS } from "./grammar.js";
import { outOfMemoryInCall } from "./out-of-memory.js";
import type { Outputs } from "./outputs.js";
import { inTurn, QUIET } from "./session.js";
import { isNextState, stateReader } from "./state.js";
import { TOOL_OPTIONS, toolRows } from "./tools.js";
import type { Metadata, Runtime } from "./types.js";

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
    this.#inputs = new Inputs(ort, session, metadata.inputs.list);
    this.#withState = outputs.filter((name) => !outputs.includes(`${name}_utf8`));
    this.#withoutState = this.#withState.filter((name) => !isNextState(name));
    this.nextState = stateReader(outputs);
    this.#session = session;
    this.metadata = metadata;
    const named = [...metadata.inputs.parameter, ...metadata.inputs.list];
    const inputs = new Set(session.inputNames.map((name) => name.replace(/_utf8$/, "")));
    this.parameters = [...inputs].filter((name) => named.includes(name));
  }

  /** Throws unless the bundle is open, and was baked for this task and with these features. */
  require(task: Metadata["task"], ...features: string[]): void {
    this.#openSession();
    const bakedTask = this.metadata.task;
    if (bakedTask !== task) {
      const cure = `call Bundle.${this.metadata.method}, or bake with --task ${task}`;
      throw new BundleError(`this bundle's task is ${bakedTask}: ${cure}`);
    }
    const missing = features.filter((feature) => !this.metadata.features.includes(feature));
    if (missing.length) {
      const problem = `this bundle lacks the feature ${missing.join(" and the feature ")}`;
      throw new BundleError(`${problem}: bake it with --with ${missing}`);
    }
  }

  /** Checks the names and types of the options, and returns a copy of those that are given. */
  given(options: object): Values {
    const entries = Object.entries(options).filter(([, value]) => value != null);
    const given: Values = Object.fromEntries(entries.map(([name, value]) => [name, copied(value)]));
    if ("chunk_tokens" in given) this.require("generate", "stream");
    if (CONSTRAINTS.some((name) => name in given)) this.require("generate", "grammar");
    if ("labels" in given && !this.parameters.includes("labels")) {
      const cure = "leave them out, or bake with --task zero-shot-classification";
      throw new BundleError(`this bundle takes no labels: ${cure}`);
    }
    if (TOOL_OPTIONS.some((name) => name in given)) this.require("generate", "tools");
    if ("tools" in given) given.tools = toolRows(Reflect.get(options, "tools"));
    const known = [...this.parameters, "tools"]; // The tools are a part of the prompt.
    const unknown = Object.keys(given).find((name) => !known.includes(name));
    if (unknown !== undefined) {
      const takes = `it takes ${this.parameters.join(", ") || "none"}`;
      const cure = "check the name, or bake with --expose";
      throw new InputError(`${unknown} is not a parameter of this bundle (${takes}): ${cure}`);
    }
    const seed: unknown = Reflect.get(options, "seed");
    if (Array.isArray(seed) || ArrayBuffer.isView(seed)) {
      throw new InputError("seed takes one value: leave it out, and each row draws by itself");
    }
    const choice: unknown = Reflect.get(options, "tool_choice");
    if (choice != null && typeof choice !== "string") {
      const cure = 'give "auto", "none", "required" or the name of a tool';
      throw new InputError(`tool_choice must be a string, not ${shown(choice)}: ${cure}`);
    }
    this.feeds(given);
    return given;
  }

  /**
   * Returns the parameters for a batch of so many texts. If no seed is given or baked, they get a
   * random one for each text, or one for all where the bundle does not take that many.
   */
  seeded(given: Values, texts: number): Values {
    const { defaults, batch } = this.metadata;
    if ("seed" in given || "seed" in defaults || !this.parameters.includes("seed")) return given;
    const count = texts <= batch.seeds ? texts : 1;
    return { ...given, seed: crypto.getRandomValues(new BigInt64Array(count)) };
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
