package onnxbake;

import java.io.Closeable;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** A stream's bytes in a file, from which they can be mapped without passing through the heap. */
final class TemporaryCopy implements Closeable {
  private static final int BUFFER_BYTES = 1 << 16;

  final File file;

  /** Reads {@code stream} to its end. {@code name} is what an error calls it. */
  TemporaryCopy(InputStream stream, String name) {
    File created = null;
    try {
      created = File.createTempFile("onnxbake", ".onnx");
      // Only this user may read the model. Windows ignores this, and has a folder for each user.
      created.setReadable(false, false);
      created.setReadable(true, true);
      copy(stream, created);
      this.file = created;
      created = null;
    } catch (IOException error) {
      String problem = "cannot copy " + name + " to a temporary file (" + error.getMessage() + ")";
      throw new BundleException(
          problem + ": check its source, and that java.io.tmpdir has room", error);
    } finally {
      if (created != null) {
        created.delete();
      }
    }
  }

  /** A mapping outlives the file's name, except on Windows, where this does nothing. */
  void deleteIfAllowed() {
    file.delete();
  }

  @Override
  public void close() throws IOException {
    if (file.exists() && !file.delete()) {
      throw new IOException("cannot delete " + file);
    }
  }

  private static void copy(InputStream stream, File target) throws IOException {
    try (OutputStream output = new FileOutputStream(target)) {
      byte[] buffer = new byte[BUFFER_BYTES];
      for (int count = stream.read(buffer); count >= 0; count = stream.read(buffer)) {
        output.write(buffer, 0, count);
      }
    }
  }
}
