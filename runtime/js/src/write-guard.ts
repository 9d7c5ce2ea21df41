/** Detects a write to a mapped file, which would change the weights of an open bundle. */

import type { InferenceSession } from "onnxruntime-common";
import { BundleError } from "./errors.js";
import { builtin } from "./files.js";

/** Closes the file of a bundle that was dropped without `release`. */
const dropped = new FinalizationRegistry<number>((descriptor) =>
  builtin("fs").closeSync(descriptor),
);

/**
 * Returns the session that `create` makes, with a `run` that fails once `path` has been written to.
 * It follows the open file and not its name, because renaming a new file over it is harmless.
 */
export async function guarded(
  path: string,
  create: () => Promise<InferenceSession>,
): Promise<InferenceSession> {
  const fs = builtin("fs");
  const descriptor = fs.openSync(path, "r");
  const state = () => {
    const { size, mtimeNs } = fs.fstatSync(descriptor, { bigint: true });
    return `${size} ${mtimeNs}`;
  };
  const opened = state();
  const session = await create().catch((error) => {
    fs.closeSync(descriptor);
    throw error;
  });
  dropped.register(session, descriptor, session);
  return Object.assign(Object.create(session), {
    async run(...call: Parameters<InferenceSession["run"]>) {
      if (state() === opened) return session.run(...call);
      const cure = "open it again, and next time rename the new file over the old one";
      throw new BundleError(`${path} was written to while it was open: ${cure}`);
    },
    release() {
      if (dropped.unregister(session)) fs.closeSync(descriptor);
      return session.release();
    },
  });
}
