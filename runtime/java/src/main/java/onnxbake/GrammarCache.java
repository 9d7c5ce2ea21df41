package onnxbake;

import java.util.Arrays;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The grammars of the schemas that were used last, up to a number of bytes. It is thread-safe. */
final class GrammarCache {
  /** Each key is a schema and its limits. The one that was used longest ago comes first. */
  private final Map<List<?>, Grammar> grammars = new LinkedHashMap<>(16, 0.75f, true);

  private long freeBytes;

  GrammarCache(long bytes) {
    freeBytes = bytes;
  }

  synchronized Grammar get(String schema, JsonLimits limits) {
    return grammars.get(Arrays.asList(schema, limits));
  }

  synchronized void put(String schema, JsonLimits limits, Grammar grammar) {
    List<?> key = Arrays.asList(schema, limits);
    if (grammars.putIfAbsent(key, grammar) == null) {
      freeBytes -= bytes(key, grammar);
    }
    Iterator<Map.Entry<List<?>, Grammar>> entries = grammars.entrySet().iterator();
    while (freeBytes < 0) {
      Map.Entry<List<?>, Grammar> oldest = entries.next();
      freeBytes += bytes(oldest.getKey(), oldest.getValue());
      entries.remove();
    }
  }

  private static long bytes(List<?> key, Grammar grammar) {
    long characters = ((String) key.get(0)).length();
    return characters * Character.BYTES + (long) grammar.tensor.length * Integer.BYTES;
  }
}
