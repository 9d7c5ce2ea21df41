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
