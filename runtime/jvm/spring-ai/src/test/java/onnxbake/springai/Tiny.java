package onnxbake.springai;

import java.nio.file.Path;
import java.util.Objects;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;

/** The tiny bundles of the shared cases, which all tests use and none closes. */
final class Tiny {
  static final Bundle CHAT = Bundle.open(path("chat-int8.onnx"), 1);
  static final Bundle EMBEDDER = Bundle.open(path("embed.onnx"), 1);

  /** These samples depend on the whole prompt, and on each parameter. */
  static final GenerateOptions SAMPLING =
      new GenerateOptions()
          .withSeed(1)
          .withTemperature(50)
          .withMaxNewTokens(12)
          .withMinNewTokens(5);

  private Tiny() {}

  static String path(String name) {
    String cases = System.getenv("ONNXBAKE_CASES");
    return Path.of(Objects.requireNonNull(cases, "run `make test-java`"), name).toString();
  }
}
