/** Detects a write to a mapped file, which would change the weights of an open bundle. */

import type { InferenceSession } from "onnxruntime-common";
import type { Checksum, StoredFile } from "./checksum.js";
import { crc32OnDisk } from "./crc32.js";
import { BundleError } from "./errors.js";
import { builtin } from "./files.js";

/** Closes the file of a bundle that was dropped without `release`. */
const dropped = new FinalizationRegistry<number>((descriptor) =>
  builtin("fs").closeSync(descriptor),
);

/**
 * Returns the session that `create` makes, with a `run` that fails once the file's content has
 * changed. It follows the open file and not its name, because renaming a new file over it is
 * harmless. A file with no checksum gets one now, unless `mayRead` forbids reading all of it.
 */
export async function guarded(
  file: StoredFile,
  mayRead: boolean,
  create: () => Promise<InferenceSession>,
): Promise<InferenceSession> {
  const fs = builtin("fs");
  const descriptor = fs.openSync(file.name, "r");
  let throwIfChanged: () => Promise<void>;
  let session: InferenceSession;
  try {
    throwIfChanged = await watched(descriptor, file, mayRead);
    session = await create();
  } catch (error) {
    fs.closeSync(descriptor);
    throw error;
  }
  dropped.register(session, descriptor, session);
  return Object.assign(Object.create(session), {
    async run(...call: Parameters<InferenceSession["run"]>) {
      await throwIfChanged();
      // A write during the call would have given it a mixture of weights.
      return session.run(...call).finally(throwIfChanged);
    },
    release() {
      if (dropped.unregister(session)) fs.closeSync(descriptor);
      return session.release();
    },
  });
}

/** Returns a check that reads the file again only when its time of modification is new. */
async function watched(
  descriptor: number,
  file: StoredFile,
  mayRead: boolean,
): Promise<() => Promise<void>> {
  const status = () => builtin("fs").fstatSync(descriptor, { bigint: true });
  const opened = status();
  const checksum: Checksum | undefined =
    file.checksum ?? (mayRead ? { start: 0, crc32: await crc32OnDisk(descriptor, 0) } : undefined);
  let [checkedAt, isSame] = [opened.mtimeNs, true];

  return async () => {
    const { size, mtimeNs } = status();
    if (size === opened.size && mtimeNs !== checkedAt) {
      if (!checksum) {
        const problem = "was written to or touched while it was open, and has no checksum";
        throw new BundleError(`${file.name} ${problem}: open it again, without checksum: false`);
      }
      isSame = checksum.crc32 === (await crc32OnDisk(descriptor, checksum.start));
      checkedAt = mtimeNs;
    }
    if (size === opened.size && isSame) return;
    const cure = "open it again, and next time rename the new file over the old one";
    throw new BundleError(`${file.name} was written to while it was open: ${cure}`);
  };
}
