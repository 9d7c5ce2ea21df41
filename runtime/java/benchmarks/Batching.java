import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.OpenOptions;

/**
 * {@code Batching BUNDLE...} prints a table of the calls a second that 16 threads make on one
 * bundle, with and without batching. Each call has one short text. The two alternate, after a
 * warm-up, and each figure is the median of three rounds.
 */
public class Batching {
  private static final int THREADS = 16;
  private static final int ROUNDS = 3;
  private static final String[] WORDS =
      ("my order arrived late and the box was damaged so please tell me how I can send it back"
              + " and when the money for it will be in my account again")
          .split(" ");

  private record Round(double callsPerSecond, double medianMillis) {}

  public static void main(String[] paths) throws Exception {
    System.out.println(
        "| Bundle | Calls a second | With batching | Ratio | Median ms a call | With batching |");
    System.out.println("|---|---|---|---|---|---|");
    for (String path : paths) {
      try (var plain = Bundle.open(path);
          var batching = Bundle.open(path, new OpenOptions().withBatching(THREADS))) {
        int calls = plain.task().equals("generate") ? 2 : 20;
        round(plain, 1);
        round(batching, 1);
        List<Round> alone = new ArrayList<>();
        List<Round> gathered = new ArrayList<>();
        for (int round = 0; round < ROUNDS; round++) {
          alone.add(round(plain, calls));
          gathered.add(round(batching, calls));
        }
        Round before = median(alone);
        Round after = median(gathered);
        System.out.printf(
            "| %s | %.1f | %.1f | %.2f | %.0f | %.0f |%n",
            Path.of(path).getFileName(),
            before.callsPerSecond,
            after.callsPerSecond,
            after.callsPerSecond / before.callsPerSecond,
            before.medianMillis,
            after.medianMillis);
      }
    }
  }

  /** Each thread makes this many calls, one after the other. */
  private static Round round(Bundle bundle, int calls) throws Exception {
    List<Double> times = Collections.synchronizedList(new ArrayList<>());
    List<Callable<Void>> threads = new ArrayList<>();
    for (int thread = 0; thread < THREADS; thread++) {
      int first = thread;
      threads.add(
          () -> {
            for (int call = 0; call < calls; call++) {
              long start = System.nanoTime();
              call(bundle, text(first + call * THREADS));
              times.add((System.nanoTime() - start) / 1e6);
            }
            return null;
          });
    }
    var pool = Executors.newFixedThreadPool(THREADS);
    long start = System.nanoTime();
    try {
      for (var done : pool.invokeAll(threads)) done.get();
    } finally {
      pool.shutdown();
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    times.sort(null);
    return new Round(times.size() / seconds, times.get(times.size() / 2));
  }

  private static void call(Bundle bundle, String text) {
    switch (bundle.task()) {
      case "embed" -> bundle.embed(text);
      case "rerank" -> bundle.rerank("How do I get a refund?", List.of(text));
      default ->
          bundle.generate(text, new GenerateOptions().withMinNewTokens(16).withMaxNewTokens(16));
    }
  }

  /** Returns a text of 8 to 18 words. */
  private static String text(int number) {
    return String.join(" ", List.of(WORDS).subList(number % 7, number % 7 + 8 + number % 11));
  }

  private static Round median(List<Round> rounds) {
    rounds.sort((a, b) -> Double.compare(a.callsPerSecond, b.callsPerSecond));
    return rounds.get(rounds.size() / 2);
  }
}
