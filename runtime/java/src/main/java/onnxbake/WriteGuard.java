package onnxbake;

import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.zip.CRC32;

/**
 * Detects a write to a mapped file, which would change the weights of an open bundle.
 *
 * <p>A {@code touch} is harmless, and so is renaming a new file over the old one, but each changes
 * the time that Java reports. So when that time changes, the guard reads the file that it holds
 * open again, and compares its checksum.
 */
final class WriteGuard implements Closeable {
  private static final int SAMPLES = 256;
  private static final int SAMPLE_BYTES = 256;

  private final File path;
  private final RandomAccessFile file;
  private final long length;

  /** It is null if the file stores none and the caller skips it. Then only samples are compared. */
  private final Checksum checksum;

  private final long samples;
  private long modified;
  private boolean isUnchanged = true;

  /** If {@code stored} is null, {@code mayReadAll} lets the guard compute a checksum of its own. */
  WriteGuard(File path, Checksum stored, boolean mayReadAll) throws IOException {
    this.path = path;
    this.modified = path.lastModified();
    this.file = new RandomAccessFile(path, "r");
    this.length = file.length();
    this.checksum = stored == null && mayReadAll ? Checksum.of(file) : stored;
    this.samples = checksum == null ? sampledChecksum() : 0;
  }

  synchronized void check() {
    long now = path.lastModified();
    try {
      boolean hasItsLength = file.length() == length;
      if (hasItsLength && now != modified) {
        isUnchanged = checksum == null ? sampledChecksum() == samples : checksum.matches(file);
        modified = now;
      }
      if (!hasItsLength || !isUnchanged) {
        String cure = "open it again, and next time rename the new file over the old one";
        throw new BundleException(path + " was written to while it was open: " + cure);
      }
    } catch (IOException error) {
      throw new BundleException(path + " can no longer be read: open it again", error);
    }
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  /** The samples are spread evenly, from the file's first bytes to its last. */
  private long sampledChecksum() throws IOException {
    CRC32 sum = new CRC32();
    byte[] sample = new byte[(int) Math.min(SAMPLE_BYTES, length)];
    for (int at = 0; at < SAMPLES; at++) {
      file.seek((length - sample.length) * at / (SAMPLES - 1));
      file.readFully(sample);
      sum.update(sample);
    }
    return sum.getValue();
  }
}
