package onnxbake;

import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * A compiled JSON schema or regex. It fits every bundle that was baked {@code --with grammar}, and
 * is immutable.
 */
public final class Grammar {
  /** Lifts a grammar that was baked as the default. */
  public static final Grammar NONE = new Grammar(new int[] {-1});

  /** No automaton that a bundle takes is longer. The graph refuses one that was cut off here. */
  private static final int MAX_BYTES = (Dfa.MAX_STATES + 2) * 257 * Integer.BYTES;

  private static final GrammarCache CACHE = new GrammarCache(16 << 20);

  final int[] tensor;

  Grammar(int[] tensor) {
    this.tensor = tensor;
  }

  /**
   * Compiles a JSON schema of the kind that describes Java types. The latest ones are cached, so
   * this can be called for each request.
   *
   * @throws InputException if it has a keyword that only {@code onnxbake grammar} can enforce
   */
  public static Grammar fromJsonSchema(String json) {
    return fromJsonSchema(json, JsonLimits.NONE);
  }

  /** Compiles a JSON schema, with limits on what it leaves unlimited. */
  public static Grammar fromJsonSchema(String json, JsonLimits limits) {
    if (json == null || limits == null) {
      throw new InputException((json == null ? "json" : "limits") + " must not be null");
    }
    Grammar grammar = CACHE.get(json, limits);
    if (grammar == null) {
      try {
        grammar = compile(JsonInput.parse("the JSON schema", json), limits);
      } catch (StackOverflowError error) {
        throw new InputException(
            "the JSON schema is nested too deeply, or is defined by itself: flatten it");
      }
      CACHE.put(json, limits, grammar);
    }
    return grammar;
  }

  private static Grammar compile(Object schema, JsonLimits limits) {
    try {
      Nfa nfa = new Nfa();
      int start = SchemaCompiler.add(nfa, schema, limits, Nfa.END);
      if (start == Nfa.NOWHERE) {
        throw new InputException(
            "no text fits the JSON schema: look for a contradiction in it, or for a recursive key"
                + " that is required and cannot be null");
      }
      return new Grammar(Dfa.tensor(nfa, start));
    } catch (InputException error) {
      if (limits.equals(limits.onlyDepth())) {
        throw error;
      }
      // The limits are only a safeguard, and some branches of anyOf cannot be counted.
      return compile(schema, limits.onlyDepth());
    }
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
    if (tensor.length == 0 || tensor[0] != Dfa.SIGNATURE || bytes.capacity() % Integer.BYTES != 0) {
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
