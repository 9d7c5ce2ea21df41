package onnxbake;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.function.Executable;

/** The files that Python has made for these tests. */
final class Fixtures {
  static final GenerateOptions BRIEF = new GenerateOptions().withMaxNewTokens(12);

  static final GenerateOptions TOKEN_BY_TOKEN = BRIEF.withMinNewTokens(12).withChunkTokens(1);

  /** The bundle with both {@code messages} and {@code stream}. */
  static final String CHAT = "chat-int8.onnx";

  /** Far too long a call to finish within a test. */
  static final GenerateOptions ENDLESS =
      new GenerateOptions().withNumBeams(64).withMinNewTokens(4000).withMaxNewTokens(4000);

  private static final Map<Path, Bundle> OPENED = new HashMap<>();

  private Fixtures() {}

  /** A file from tests/support/cases/consumer_cases.py. */
  static Path shared(String name) {
    String folder = System.getenv("ONNXBAKE_CASES");
    assertTrue(
        folder != null && Files.exists(Path.of(folder, name)),
        name + " is not in $ONNXBAKE_CASES: run `make test`, which makes it");
    return Path.of(folder, name);
  }

  /** A file from tests/support/cases/java_fixtures.py. */
  static Path own(String name) {
    Path path = Path.of("target", "fixtures", name);
    assertTrue(Files.exists(path), path + " is missing: run `make test`");
    return path;
  }

  /** It has a data file, only string tensors, a baked seed and no other parameter. */
  static Path unusual() {
    return own("my model/unusual.onnx");
  }

  /** Opening takes a second or two, so tests share these, and never close them. */
  static Bundle bundle(String name) {
    return bundle(shared(name));
  }

  static Bundle bundle(Path path) {
    return OPENED.computeIfAbsent(path, Fixtures::open);
  }

  static Bundle open(String name) {
    return open(shared(name));
  }

  static Bundle open(Path path) {
    return Bundle.open(path.toString(), 1);
  }

  static void assertFails(Class<? extends Exception> type, String words, Executable call) {
    String message = assertThrows(type, call).getMessage();
    assertTrue(message.contains(words), message);
  }
}
