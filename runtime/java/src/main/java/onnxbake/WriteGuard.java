package onnxbake;

import java.io.IOException;
import java.util.zip.CRC32;

/**
 * Detects a write to a mapped file, which would change the weights of an open bundle.
 *
 * <p>A {@code touch} is harmless, and so is renaming a new file over the old one, but each changes
 * the time that Java reports. So when that time changes, the guard reads the file that it holds
 * open again, and compares its checksum.
 */
final class WriteGuard {
  private static final int SAMPLES = 256;
  private static final int SAMPLE_BYTES = 256;

  private final FilePart part;

  /** It is null if the file stores none and the caller skips it. Then only samples are compared. */
  private final Checksum checksum;

  private final long samples;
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
    this.samples = checksum == null ? sampledChecksum() : 0;
  }

  synchronized void check() {
    long now = part.file.lastModified();
    try {
      boolean hasItsLength = part.hasItsLength();
      if (hasItsLength && now != modified) {
        isUnchanged = checksum == null ? sampledChecksum() == samples : checksum.matches(part);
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

  /** The samples are spread evenly, from the file's first bytes to its last. */
  private long sampledChecksum() throws IOException {
    CRC32 sum = new CRC32();
    int bytes = (int) Math.min(SAMPLE_BYTES, part.length);
    for (int at = 0; at < SAMPLES; at++) {
      sum.update(part.read((part.length - bytes) * at / (SAMPLES - 1), bytes));
    }
    return sum.getValue();
  }
}
