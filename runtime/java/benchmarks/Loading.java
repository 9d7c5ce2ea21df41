import ai.onnxruntime.OrtEnvironment;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.OpenOptions;
import onnxbake.OpenOptions.Weights;

/**
 * {@code Loading BUNDLE...} prints a table of what it costs to open each bundle and to call it, for
 * each way to keep its weights. Each row comes from a new JVM. It needs Linux.
 */
public class Loading {
  private static final String TEXT = "What is the capital of France, and what is it known for?";
  private static final int CALLS = 5;

  public static void main(String[] paths) throws Exception {
    System.out.println(
        "| Bundle | File | Weights | Runtime | Peak to open | Ratio | Peak with calls | Not mapped"
            + " | Seconds to open | Ms a call |");
    System.out.println("|---".repeat(10) + "|");
    String java = ProcessHandle.current().info().command().orElseThrow();
    String classes = System.getProperty("java.class.path");
    for (String path : paths) {
      for (String weights : List.of("COPIED", "MAPPED", "IN_PLACE")) {
        var row = new ProcessBuilder(java, "-cp", classes, Row.class.getName(), path, weights);
        if (row.inheritIO().start().waitFor() != 0) {
          throw new IllegalStateException("cannot measure " + path);
        }
      }
    }
  }

  /** Sizes are in MB. The runtime is the JVM with ONNX Runtime started, and no bundle. */
  public static class Row {
    public static void main(String[] args) throws IOException {
      OrtEnvironment.getEnvironment();
      double runtime = megabytes("VmHWM");
      long start = System.nanoTime();
      var options = new OpenOptions().withWeights(Weights.valueOf(args[1]));
      try (var bundle = Bundle.open(args[0], options)) {
        double seconds = (System.nanoTime() - start) / 1e9;
        double peak = megabytes("VmHWM");
        double millis = medianMillis(bundle);
        Path path = Path.of(args[0]);
        double file = Files.size(path) / 1e6;
        System.out.printf(
            "| %s | %.0f | %s | %.0f | %.0f | %.2f | %.0f | %.0f | %.1f | %.0f |%n",
            path.getFileName(),
            file,
            args[1],
            runtime,
            peak,
            (peak - runtime) / file,
            megabytes("VmHWM"),
            megabytes("RssAnon"),
            seconds,
            millis);
      }
    }

    private static double medianMillis(Bundle bundle) {
      List<Double> times = new ArrayList<>();
      for (int call = 0; call < CALLS; call++) {
        long start = System.nanoTime();
        call(bundle);
        times.add((System.nanoTime() - start) / 1e6);
      }
      times.sort(null);
      return times.get(CALLS / 2);
    }

    private static void call(Bundle bundle) {
      if (bundle.task().equals("embed")) {
        bundle.embed(TEXT);
      } else {
        bundle.generate(TEXT, new GenerateOptions().withMinNewTokens(8).withMaxNewTokens(8));
      }
    }

    private static double megabytes(String key) throws IOException {
      String status = Files.readString(Path.of("/proc/self/status"));
      return Long.parseLong(status.split(key + ":\\s*")[1].split(" ")[0]) * 1024 / 1e6;
    }
  }
}
