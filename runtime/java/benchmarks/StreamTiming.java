import java.util.ArrayList;
import java.util.List;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;

/**
 * {@code StreamTiming PLAIN STREAMING TEXT TOKENS THREADS REPEATS} times one call of a plain bundle
 * against a stream of its twin, in alternation and after a warm-up. It prints the milliseconds as
 * one line of JSON.
 */
public class StreamTiming {
  public static void main(String[] args) {
    String text = args[2];
    int tokens = Integer.parseInt(args[3]);
    int threads = Integer.parseInt(args[4]);
    int repeats = Integer.parseInt(args[5]);
    var options = new GenerateOptions().withMinNewTokens(tokens).withMaxNewTokens(tokens);
    List<Double> plainTimes = new ArrayList<>();
    List<Double> streamTimes = new ArrayList<>();
    try (var plain = Bundle.open(args[0], threads);
        var streaming = Bundle.open(args[1], threads)) {
      Runnable call = () -> plain.generate(text, options);
      Runnable stream = () -> streaming.stream(text, options).forEach(piece -> {});
      call.run();
      stream.run();
      for (int repeat = 0; repeat < repeats; repeat++) {
        plainTimes.add(milliseconds(call));
        streamTimes.add(milliseconds(stream));
      }
    }
    System.out.println("{\"plain\": " + plainTimes + ", \"stream\": " + streamTimes + "}");
  }

  private static double milliseconds(Runnable work) {
    long start = System.nanoTime();
    work.run();
    return (System.nanoTime() - start) / 1e6;
  }
}
