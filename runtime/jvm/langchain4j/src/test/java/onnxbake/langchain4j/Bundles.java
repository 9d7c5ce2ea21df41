package onnxbake.langchain4j;

import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;

/** The tiny bundles of the shared cases. Opening is slow, so they are never closed. */
final class Bundles {
  /** A random model says little when it is greedy. These samples depend on the whole prompt. */
  static final GenerateOptions SAMPLING =
      new GenerateOptions()
          .withTemperature(50)
          .withSeed(1)
          .withMinNewTokens(5)
          .withMaxNewTokens(12);

  private static final Map<String, Bundle> OPENED = new ConcurrentHashMap<>();

  private Bundles() {}

  static Bundle chat() {
    return tiny("chat-int8.onnx");
  }

  static Bundle tiny(String name) {
    return at(path(name));
  }

  static String path(String name) {
    String folder = Objects.requireNonNull(System.getenv("ONNXBAKE_CASES"), "run `make test-java`");
    return Path.of(folder, name).toString();
  }

  static Bundle at(String path) {
    return OPENED.computeIfAbsent(path, it -> Bundle.open(it, 1));
  }
}
