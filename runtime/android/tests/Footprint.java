package onnxbake;

import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.onnxruntime.OrtEnvironment;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/**
 * Prints the memory that a chat adds to a process, for the APK and the {@code Weights} that the
 * properties {@code apk} and {@code weights} name. It needs a JVM of its own.
 */
class Footprint {
  private static final String SENTENCE = "The bus was late, so we walked home. ";

  @Test
  void ofAChat() throws IOException {
    Apk apk = new Apk(System.getProperty("apk"));
    var weights = OpenOptions.Weights.valueOf(System.getProperty("weights"));
    OrtEnvironment.getEnvironment();
    long all = megabytes("VmRSS");
    long own = megabytes("RssAnon");
    try (var bundle = apk.openAsset(ApkTest.OPTIONS.withWeights(weights));
        var talk =
            bundle.conversation(new GenerateOptions().withMinNewTokens(64).withMaxNewTokens(64))) {
      long peak = megabytes("VmHWM") - all;
      System.out.printf("%s, %s: peak of %d MB to open%n", apk.path(), weights, peak);
      for (String question : new String[] {"Tell me a story.", SENTENCE.repeat(90)}) {
        assertTrue(talk.stream(question).count() > 0);
        System.out.printf(
            "  after %d tokens: %d MB not mapped, peak of %d MB%n",
            talk.lastResult().inputIds().length + talk.lastResult().outputIds().length,
            megabytes("RssAnon") - own,
            megabytes("VmHWM") - all);
      }
    }
  }

  private static long megabytes(String name) throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.replaceFirst("(?s).*" + name + ":\\s*(\\d+).*", "$1"))
        * 1024
        / 1_000_000;
  }
}
