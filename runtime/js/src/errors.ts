import type { Result } from "./types.js";

/** The base of all errors. Each message is one line, with the cause and the cure. */
export class OnnxbakeError extends Error {
  override name = "OnnxbakeError";
}

/** A file cannot be opened or run as a bundle, or memory has run out. */
export class BundleError extends OnnxbakeError {
  override name = "BundleError";
}

/** A text or a parameter is refused. The bundle still works. */
export class InputError extends OnnxbakeError {
  override name = "InputError";
}

/** A limit or a stop string ended an answer before it met its choices or its grammar, or in a call of a tool. */
export class IncompleteAnswerError extends OnnxbakeError {
  override name = "IncompleteAnswerError";
  /** The text of the first answer that is incomplete. */
  readonly partial: string;
  /** All that the call gave, complete or not, in the form that `Bundle.run` returns. */
  readonly results: Result[][];

  constructor(message: string, partial: string, results: Result[][]) {
    super(message);
    this.partial = partial;
    this.results = results;
  }
}

/** Returns the error for a file that is not as its bake wrote it. `sign` says how that shows. */
export function damaged(name: string, sign: string, cause?: unknown): BundleError {
  const message = `${name} is damaged or cut short (${sign}): download or copy it again`;
  return new BundleError(message, cause === undefined ? {} : { cause });
}

/** Returns our own error, if a check in the graph or one before the call made the call fail. */
export function failedCheck(cause: unknown): OnnxbakeError | undefined {
  if (cause instanceof OnnxbakeError) return cause;
  const message = /Name:'\[onnxbake: (.*?)\]/.exec(String(cause))?.[1];
  return message ? new InputError(message, { cause }) : undefined;
}

/** Returns another library's error message as one line, to be quoted in ours. */
export function oneLine(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return message
    .replace(/.*Status Message:/s, "")
    .replace(/\s+/g, " ")
    .trim()
    .slice(0, 300);
}
