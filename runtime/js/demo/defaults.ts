/**
 * What an empty field stands for. That is not always the baked value: it depends on the other
 * parameters, by the rules under "How parameters combine" in docs/bundle.md.
 */

import type { Metadata } from "../src/index.js";

type Values = Readonly<Record<string, unknown>>;

export const FLAGS = [
  "do_sample",
  "apply_template",
  "handle_impossible_answer",
  "multi_label",
  "translate",
  "timestamps",
  "score_choices",
];
export const ID_LISTS = ["suppress_tokens", "eos_token_id"];

const SAMPLING = ["temperature", "top_p", "top_k", "min_p"];
const MAXIMUM = ["max_new_tokens", "max_length"];
const MINIMUM = ["min_new_tokens", "min_length"];

/** Describes the value that applies if the parameter `name` is left out of a call with `given`. */
export function defaultInEffect(name: string, metadata: Metadata, given: Values): string {
  const baked = metadata.defaults;
  const others = Object.fromEntries(Object.entries(given).filter(([other]) => other !== name));
  const sampling = isSampling(baked, others);
  const beams = sampling ? 1 : Number(others.num_beams ?? baked.num_beams);

  if (name === "chunk_tokens") return beams > 1 ? "unused" : "1 to 16, by speed";
  if (name === "chunk_windows") return "1";
  if (name === "language") return String(baked.language ?? "") || "detected";
  if (name === "choices")
    return `${metadata.has_default_grammar ? "as baked" : "any"} (one a line)`;
  if (name === "do_sample") return sampling ? "yes" : "no";
  if (name === "num_beams") return String(beams);
  if (!sampling && [...SAMPLING, "seed"].includes(name)) return "unused";
  if (beams === 1 && name === "length_penalty") return "unused";
  if ([...MAXIMUM, ...MINIMUM].includes(name)) return lengthLimit(name, metadata, others);
  if (name === "max_input_length") return inputLimit(metadata);
  return inWords(name, baked[name]);
}

function isSampling(baked: Values, given: Values): boolean {
  if (given.temperature === 0) return false;
  if ("do_sample" in given) return given.do_sample === 1;
  if (SAMPLING.some((name) => name in given)) return true;
  return Boolean(baked.do_sample) && !(Number(given.num_beams) > 1);
}

/**
 * Each length limit has two names, such as `max_new_tokens` and `max_length`. A value from the
 * caller overrides a baked one. If both names come from the same source, that in new tokens wins.
 */
function lengthLimit(name: string, { defaults: baked, limits }: Metadata, given: Values): string {
  const isMaximum = MAXIMUM.includes(name);
  const [own, opposite] = isMaximum ? [MAXIMUM, MINIMUM] : [MINIMUM, MAXIMUM];
  const ruling = own.find((each) => each in given) ?? own.find((each) => each in baked);
  if (ruling !== name) return ruling ? `see ${ruling}` : "none";

  const asked = opposite.find((each) => each in given);
  const excess = asked ? newTokens(asked, given) - newTokens(name, baked) : 0;
  const yields = isMaximum ? excess > 0 : excess < 0;
  if (yields) return `see ${asked}`;
  const most = limits.new_tokens ?? Number.POSITIVE_INFINITY; // It lowers a checkpoint's own limit.
  return newTokens(name, baked) > most ? `${most} new tokens` : String(baked[name]);
}

/** A total length also counts the start token. A prompt's tokens are not known before the call. */
function newTokens(name: string, values: Values): number {
  return Number(values[name]) - (name.endsWith("_length") ? 1 : 0);
}

function inputLimit({ defaults, limits }: Metadata): string {
  if (!("max_input_length" in defaults)) return "none";
  const isDecoderOnly = defaults.decoder_start_token_id === null;
  const room = (limits.positions ?? Number.POSITIVE_INFINITY) - (isDecoderOnly ? 1 : 0);
  return String(Math.min(Number(defaults.max_input_length), room));
}

function inWords(name: string, baked: unknown): string {
  if (FLAGS.includes(name)) return baked ? "yes" : "no";
  if (name === "seed") {
    if (baked === undefined) return "random";
    return Number.isSafeInteger(baked) ? String(baked) : "as baked"; // JSON.parse has rounded it.
  }
  const values = [baked ?? []].flat();
  if (name === "stop") {
    const strings = values.filter(Boolean).map((value) => JSON.stringify(value));
    return strings.join(", ") || "none (one a line)";
  }
  const holdsIds = [...ID_LISTS, "forced_bos_token_id"].includes(name);
  return values.filter((value) => !(holdsIds && value === -1)).join(", ") || "none";
}
