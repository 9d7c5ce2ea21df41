package onnxbake;

import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.zip.CRC32;

/**
 * Detects a write to a mapped file, which would change the weights of an open bundle.
 *
 * <p>Renaming a new file over the old one is harmless, but Java tells the time of a change only by
 * name. So when that time changes, the guard looks whether the file that it holds open has changed.
 */
final class WriteGuard implements Closeable {
  private static final int SAMPLES = 256;
  private static final int SAMPLE_BYTES = 256;

  private final File path;
  private final RandomAccessFile file;
  private final long length;
  private final long checksum;
  private long modified;

  WriteGuard(File path) throws IOException {
    this.path = path;
    this.modified = path.lastModified();
    this.file = new RandomAccessFile(path, "r");
    this.length = file.length();
    this.checksum = sampledChecksum();
  }

  synchronized void check() {
    long now = path.lastModified();
    try {
      if (file.length() != length || now != modified && sampledChecksum() != checksum) {
        String cure = "open it again, and next time rename the new file over the old one";
        throw new BundleException(path + " was written to while it was open: " + cure);
      }
    } catch (IOException error) {
      throw new BundleException(path + " can no longer be read: open it again", error);
    }
    modified = now;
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
