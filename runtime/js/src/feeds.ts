/** Converts texts and parameters to a bundle's input tensors. */

import type { InferenceSession, Tensor } from "onnxruntime-common";
import { InputError } from "./errors.js";
import { mayUseProxy } from "./runtime.js";
import type { Runtime } from "./types.js";

export type Feeds = Record<string, Tensor>;
export type Values = Record<string, unknown>;

type Input = InferenceSession.TensorValueMetadata;

const ENCODER = new TextEncoder();
const BEYOND_ASCII = /[^\0-\x7f]/;
const PADDING = 0xff;
const LONE_SURROGATE = /\p{Surrogate}/u;

export function asList(value: unknown): unknown[] {
  return Array.isArray(value) || ArrayBuffer.isView(value) ? Array.from(value as []) : [value];
}

/** Returns a list that the caller can no longer change. A grammar is long, and so stays typed. */
export function copied(value: unknown): unknown[] | Int32Array {
  return value instanceof Int32Array ? value.slice() : asList(value);
}

/** Makes the input tensors of one session. */
export class Inputs {
  readonly #ort: Runtime;
  readonly #all: readonly Input[];
  /** The input that takes each value. A text goes into its `_utf8` twin if there is one. */
  readonly #byKey = new Map<string, Input>();
  readonly #lists: readonly string[];
  #empty: Feeds | undefined;

  constructor(ort: Runtime, session: InferenceSession, lists: readonly string[]) {
    this.#lists = lists;
    this.#ort = ort;
    this.#all = session.inputMetadata as Input[];
    for (const input of this.#all) {
      if (!session.inputNames.includes(`${input.name}_utf8`)) {
        this.#byKey.set(input.name.replace(/_utf8$/, ""), input);
      }
    }
  }

  /** Returns a tensor for each value that has an input. It throws if a value does not fit. */
  tensors(values: Values): Feeds {
    const feeds: Feeds = {};
    for (const [key, value] of Object.entries(values)) {
      const input = this.#byKey.get(key);
      if (!input) continue;
      feeds[input.name] = this.#tensor(key, input, value);
    }
    return feeds;
  }

  /** Returns an empty tensor, which means "not given", for every input. */
  empty(): Feeds {
    // A proxy worker takes the memory of a call's tensors away, so they cannot be used again.
    if (!this.#empty || mayUseProxy(this.#ort)) {
      const tensor = ({ type, shape }: Input) =>
        new this.#ort.Tensor(
          type,
          [],
          shape.map(() => 0),
        );
      this.#empty = Object.fromEntries(this.#all.map((input) => [input.name, tensor(input)]));
    }
    return this.#empty;
  }

  #tensor(key: string, input: Input, value: unknown): Tensor {
    const ort = this.#ort;
    if (input.type === "int32") return grammar(ort, key, value);
    if (!(value instanceof Float32Array)) {
      return toTensor(ort, key, input.type, this.#listed(input, value));
    }
    // Samples are many, and so are copied only where the call would take their memory away.
    return new ort.Tensor("float32", mayUseProxy(ort) ? value.slice() : value);
  }

  #listed({ name, type }: Input, value: unknown): unknown[] {
    const items = asList(value);
    if (name === "choices" && !items.length) {
      throw new InputError("choices must have at least one text: for a free output, leave it out");
    }
    // An empty tensor would keep a baked list. This value clears it.
    return items.length || !this.#lists.includes(name) ? items : [type === "uint8" ? "" : -1];
  }
}

/** An empty array lifts a baked `grammar`. No `tool_grammar` is ever baked. */
function grammar(ort: Runtime, name: string, value: unknown): Tensor {
  const isOfTools = name === "tool_grammar";
  if (value instanceof Int32Array && value.length) return new ort.Tensor("int32", value.slice());
  if (Array.isArray(value) && !value.length) return new ort.Tensor("int32", isOfTools ? [] : [-1]);
  const how = isOfTools
    ? "the tools with `onnxbake grammar --tools`"
    : "a regex or a schema with `onnxbake grammar`";
  throw new InputError(
    `${name} must be what readGrammar returns: compile ${how}, and read that file`,
  );
}

/** Returns the total bytes of each row's texts. It also checks them, before any batch is run. */
export function rowLengths(texts: Record<string, unknown[]>): number[] {
  const columns = Object.entries(texts).map(([name, column]) =>
    column.map((item) => utf8Length(text(name, item))),
  );
  if (new Set(columns.map(({ length }) => length)).size > 1) {
    const problem = `${Object.keys(texts).join(" and ")} must have the same number of rows`;
    throw new InputError(`${problem}: repeat the one that is short`);
  }
  return columns.reduce((sums, column) => sums.map((sum, row) => sum + (column[row] ?? 0)));
}

function toTensor(ort: Runtime, name: string, type: Tensor.Type, items: unknown[]): Tensor {
  const each = <T>(convert: (name: string, item: unknown) => T) =>
    items.map((item) => convert(name, item));
  switch (type) {
    case "uint8":
      return utf8(ort, each(text));
    case "string":
      return new ort.Tensor(type, each(textWithoutNul));
    case "int64":
      return new ort.Tensor(type, BigInt64Array.from(each(integer)));
    default:
      return new ort.Tensor("float32", Float32Array.from(each(real)));
  }
}

function utf8(ort: Runtime, texts: string[]): Tensor {
  const width = texts.reduce((widest, row) => Math.max(widest, utf8Length(row)), 0);
  const bytes = new Uint8Array(texts.length * width).fill(PADDING);
  for (let row = 0; row < texts.length; row++) {
    ENCODER.encodeInto(texts[row] as string, bytes.subarray(row * width));
  }
  return new ort.Tensor("uint8", bytes, [texts.length, width]);
}

/** Encoding would allocate an array for each text, which takes far longer than counting. */
function utf8Length(text: string): number {
  let length = text.length;
  for (let at = text.search(BEYOND_ASCII); at >= 0 && at < text.length; at++) {
    const unit = text.charCodeAt(at);
    const isSurrogate = unit >= 0xd800 && unit < 0xe000; // A pair of them takes four bytes.
    if (unit >= 0x80) length += unit < 0x800 || isSurrogate ? 1 : 2;
  }
  return length;
}

function text(name: string, item: unknown): string {
  if (typeof item !== "string") {
    throw new InputError(`${name} must be a string or an array of strings, not ${shown(item)}`);
  }
  if (LONE_SURROGATE.test(item)) {
    throw new InputError(`${name} must be valid UTF-8: it has a lone surrogate`);
  }
  return item;
}

function textWithoutNul(name: string, item: unknown): string {
  const checked = text(name, item);
  if (checked.includes("\0")) {
    throw new InputError(`${name} has a NUL, which ends a string tensor: bake with --io both`);
  }
  return checked;
}

function integer(name: string, item: unknown): bigint {
  if (typeof item === "boolean" || Number.isSafeInteger(item)) return BigInt(item as number);
  if (typeof item === "bigint") {
    if (BigInt.asIntN(64, item) === item) return item;
    throw new InputError(`${name} must fit in 64 bits, with a sign, not ${item}`);
  }
  const wanted = Number.isInteger(item) ? "a bigint beyond 2 ** 53" : "an integer";
  throw new InputError(`${name} must be ${wanted}, not ${shown(item)}`);
}

function real(name: string, item: unknown): number {
  if (typeof item === "number") return item;
  throw new InputError(`${name} must be a number, not ${shown(item)}`);
}

export function shown(item: unknown): string {
  if (typeof item === "string") return JSON.stringify(item);
  return item && typeof item === "object" ? "an object" : String(item);
}
