import ai.onnxruntime.OrtEnvironment;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import onnxbake.Bundle;
import onnxbake.BundleException;
import onnxbake.GenerateOptions;
import onnxbake.OpenOptions;
import onnxbake.OpenOptions.Weights;

/**
 * {@code Loading BUNDLE...} prints a table of what it costs to open each bundle and to call it, for
 * each way to keep its weights. A second table has the cost of checking the file. Each row comes
 * from a new JVM. It needs Linux.
 */
public class Loading {
  private static final String TEXT = "What is the capital of France, and what is it known for?";
  private static final int CALLS = 5;

  public static void main(String[] paths) throws Exception {
    System.out.println(
        "| Bundle | File | Weights | Runtime | Peak to open | Ratio | Peak with calls | Not mapped"
            + " | Seconds to open | Ms a call |");
    System.out.println("|---".repeat(10) + "|");
    for (String path : paths) {
      for (String weights : List.of("COPIED", "MAPPED", "IN_PLACE")) {
        runAlone(Row.class, path, weights);
      }
    }
    System.out.println("\n| Bundle | File | Ms for the checksum | Ms to refuse a cut file |");
    System.out.println("|---".repeat(4) + "|");
    for (String path : paths) {
      runAlone(Checks.class, path);
    }
  }

  private static void runAlone(Class<?> program, String... arguments) throws Exception {
    String java = ProcessHandle.current().info().command().orElseThrow();
    String classes = System.getProperty("java.class.path");
    var command = new ArrayList<>(List.of(java, "-cp", classes, program.getName()));
    command.addAll(List.of(arguments));
    if (new ProcessBuilder(command).inheritIO().start().waitFor() != 0) {
      throw new IllegalStateException("cannot measure " + arguments[0]);
    }
  }

  /**
   * A copy with a flipped bit is refused as soon as its checksum is known, so that time is what the
   * checksum adds to opening. The copy is in the system's cache.
   */
  public static class Checks {
    public static void main(String[] args) throws IOException {
      OrtEnvironment.getEnvironment();
      Path path = Path.of(args[0]);
      Path copy = Files.createTempFile("damaged", ".onnx");
      Files.copy(path, copy, StandardCopyOption.REPLACE_EXISTING);
      try (var file = new RandomAccessFile(copy.toFile(), "rw")) {
        long size = file.length();
        file.seek(size / 2);
        int value = file.read();
        file.seek(size / 2);
        file.write(value ^ 1);
        double checksum = millisToRefuse(copy);
        file.setLength(size / 2);
        System.out.printf(
            "| %s | %.0f | %.0f | %.1f |%n",
            path.getFileName(), size / 1e6, checksum, millisToRefuse(copy));
      } finally {
        Files.delete(copy);
      }
    }

    private static double millisToRefuse(Path damaged) {
      long start = System.nanoTime();
      try {
        Bundle.open(damaged.toString()).close();
      } catch (BundleException expected) {
        return (System.nanoTime() - start) / 1e6;
      }
      throw new IllegalStateException("the bundle has no checksum: bake it again");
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
      } catch (BundleException error) {
        if (!error.getMessage().contains("Weights.IN_PLACE")) { // An int4 bundle has no such row.
          throw error;
        }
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
