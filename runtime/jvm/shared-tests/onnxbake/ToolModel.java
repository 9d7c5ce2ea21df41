package onnxbake;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/** The tiny random model that has tools, and options under which its turns are short. */
public final class ToolModel {
  private static final Path CASES = Path.of(System.getenv("ONNXBAKE_CASES"));

  public static final Bundle BUNDLE = Bundle.open(CASES.resolve("tools.onnx").toString(), 1);

  /** It draws evenly among a few tokens, which can begin a call, and begin or end reasoning. */
  public static final GenerateOptions CALLING = drawingAsIn("tools: streamed 0");

  private ToolModel() {}

  /** Returns the options with the first seed under which they are as wanted. */
  public static GenerateOptions seeded(
      GenerateOptions options, Predicate<GenerateOptions> isWanted) {
    return IntStream.range(0, 200)
        .mapToObj(options::withSeed)
        .filter(isWanted)
        .findFirst()
        .orElseThrow();
  }

  private static GenerateOptions drawingAsIn(String name) {
    try {
      Map<?, ?> found =
          Json.array(Files.readString(CASES.resolve("tools.json"))).stream()
              .map(it -> (Map<?, ?>) it)
              .filter(it -> it.get("name").equals(name))
              .findAny()
              .orElseThrow();
      List<?> banned = (List<?>) ((Map<?, ?>) found.get("parameters")).get("suppress_tokens");
      return new GenerateOptions()
          .withSuppressTokens(banned.stream().mapToLong(id -> ((Number) id).longValue()).toArray())
          .withTemperature(1e6)
          .withTopK(0)
          .withSeed(0);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
