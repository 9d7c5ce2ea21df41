package onnxbake;

import java.io.IOException;

/**
 * Detects a write to a mapped file, which would change the weights of an open bundle.
 *
 * <p>A {@code touch} is harmless, and so is renaming a new file over the old one, but each changes
 * the time that Java reports. So when that time changes, the guard reads the file that it holds
 * open again, and compares its checksum.
 */
final class WriteGuard {
  private final FilePart part;

  /** It is null if the file stores none and the caller skips it. Then any new time is a change. */
  private final Checksum checksum;

  private long modified;
  private boolean isUnchanged = true;

  /**
   * {@code part} must stay open as long as the guard is used. If {@code stored} is null, {@code
   * mayReadAll} lets it compute a checksum of its own.
   */
  WriteGuard(FilePart part, Checksum stored, boolean mayReadAll) throws IOException {
    this.part = part;
    this.modified = part.file.lastModified();
    this.checksum = stored == null && mayReadAll ? Checksum.of(part) : stored;
  }

  synchronized void check() {
    long now = part.file.lastModified();
    try {
      boolean hasItsLength = part.hasItsLength();
      if (hasItsLength && now != modified) {
        isUnchanged = checksum != null && checksum.matches(part);
        modified = now;
      }
      if (!hasItsLength || !isUnchanged) {
        String cure = "open it again, and next time rename the new file over the old one";
        throw new BundleException(part.file + " was written to while it was open: " + cure);
      }
    } catch (IOException error) {
      throw new BundleException(part.file + " can no longer be read: open it again", error);
    }
  }
}
