/** Recognizes that memory has run out, and makes an error that says what to lower. */

import { BundleError } from "./errors.js";
import type { Metadata } from "./types.js";

/** The messages of C++, ONNX Runtime's arena, the system and V8. There is no error code. */
const NO_MEMORY =
  /bad_alloc|bad allocation|failed to allocate|cannot allocate memory|allocation failed|could not allocate memory|out of memory/i;

/** Returns our error, if a lack of memory kept the file `name` from loading. */
export function outOfMemoryLoading(name: string, cause: unknown): BundleError | undefined {
  const cure = "bake with a lower --precision, use a smaller model, or allow more memory";
  return ifOutOfMemory(`out of memory while loading ${name}: ${cure}`, cause);
}

/** Returns our error, if a lack of memory ended a call. */
export function outOfMemoryInCall(task: Metadata["task"], cause: unknown): BundleError | undefined {
  const parameters = "max_input_length, max_new_tokens, num_beams or num_return_sequences";
  const cure = `give fewer or shorter texts${task === "generate" ? `, or lower ${parameters}` : ""}`;
  return ifOutOfMemory(`out of memory in this call: ${cure}`, cause);
}

function ifOutOfMemory(message: string, cause: unknown): BundleError | undefined {
  return NO_MEMORY.test(String(cause)) ? new BundleError(message, { cause }) : undefined;
}
