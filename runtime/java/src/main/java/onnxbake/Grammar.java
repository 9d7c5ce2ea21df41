package onnxbake;

import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * A regex or a JSON schema that {@code onnxbake grammar} has compiled. It fits every bundle that
 * was baked {@code --with grammar}, and is immutable.
 */
public final class Grammar {
  /** Lifts a grammar that was baked as the default. */
  public static final Grammar NONE = new Grammar(new int[] {-1});

  /** A file starts with the bytes {@code OBGR}. */
  private static final int SIGNATURE = 0x5247424f;

  /** No automaton that a bundle takes is longer. The graph refuses one that was cut off here. */
  private static final int MAX_BYTES = (32_768 + 2) * 257 * Integer.BYTES;

  final int[] tensor;

  private Grammar(int[] tensor) {
    this.tensor = tensor;
  }

  /** Reads a compiled grammar. The graph checks what it holds. */
  public static Grammar read(String path) {
    try (InputStream stream = new FileInputStream(path)) {
      return read(stream, path);
    } catch (IOException error) {
      throw new InputException("cannot read " + error.getMessage() + ": check the path", error);
    }
  }

  /** Reads a compiled grammar, as from the classpath. The stream is left open. */
  public static Grammar read(InputStream stream) {
    if (stream == null) {
      throw new InputException("stream must not be null: check the name of the resource");
    }
    try {
      return read(stream, "the stream");
    } catch (IOException error) {
      String problem = "cannot read the stream (" + error.getMessage() + ")";
      throw new InputException(problem + ": check its source", error);
    }
  }

  private static Grammar read(InputStream stream, String name) throws IOException {
    ByteBuffer bytes = ByteBuffer.wrap(head(stream)).order(ByteOrder.LITTLE_ENDIAN);
    int[] tensor = new int[bytes.capacity() / Integer.BYTES];
    bytes.asIntBuffer().get(tensor);
    if (tensor.length == 0 || tensor[0] != SIGNATURE || bytes.capacity() % Integer.BYTES != 0) {
      throw new InputException(name + " is no compiled grammar: make one with `onnxbake grammar`");
    }
    return new Grammar(tensor);
  }

  /** Returns the stream's bytes, up to {@link #MAX_BYTES}. Java 8 has no method for that. */
  private static byte[] head(InputStream stream) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    byte[] buffer = new byte[1 << 13];
    int count;
    while ((count = stream.read(buffer, 0, Math.min(buffer.length, MAX_BYTES - bytes.size())))
        > 0) {
      bytes.write(buffer, 0, count);
    }
    return bytes.toByteArray();
  }
}
