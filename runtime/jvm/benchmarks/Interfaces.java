import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import onnxbake.Bundle;
import onnxbake.OpenOptions;

/**
 * Times the library and its adapters beside raw calls, for {@code python -m benchmarks interfaces}.
 * Each line of input is a {@link Case}. It gets a line with the raw and the wrapped milliseconds of
 * each interface. Both are JSON.
 */
public class Interfaces {
  private static final int FEWEST_TURNS = 3;

  /** The JVM compiles a method only after some hundreds of calls, so it needs a longer warm-up. */
  private static final int WARM_UP_FACTOR = 4;

  private static final OpenOptions ONE_THREAD = new OpenOptions().withThreads(1);

  /** {@code benchmarks/interfaces/cases.py} describes the fields. */
  record Case(
      String name,
      String method,
      String bundle,
      Map<String, List<String>> texts,
      Map<String, Integer> parameters,
      List<String> outputs,
      double seconds) {}

  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper();
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      Case next = json.readValue(line, Case.class);
      System.out.println(
          json.writeValueAsString(next.method.equals("open") ? opening(next) : calling(next)));
    }
  }

  private static Map<String, Object> opening(Case next) throws Exception {
    Map<String, Callable<?>> wrappers = new LinkedHashMap<>();
    wrappers.put("Java", () -> closed(Bundle.open(next.bundle, ONE_THREAD)));
    wrappers.put("Java, copied", () -> closed(Bundle.open(next.bundle, 1)));
    return timed(() -> closed(RawCaller.open(next.bundle)), wrappers, next.seconds);
  }

  private static Map<String, Object> calling(Case next) throws Exception {
    try (var bundle = Bundle.open(next.bundle, ONE_THREAD);
        var raw = new RawCaller(next)) {
      Callable<?> call = next.method.equals("stream") ? raw::stream : raw::call;
      return timed(call, Wrappers.of(bundle, next), next.seconds);
    }
  }

  private static Map<String, Object> timed(
      Callable<?> raw, Map<String, Callable<?>> wrappers, double seconds) throws Exception {
    Map<String, Object> times = new LinkedHashMap<>();
    for (var wrapper : wrappers.entrySet()) {
      takeTurns(raw, wrapper.getValue(), WARM_UP_FACTOR * seconds, 1);
      times.put(wrapper.getKey(), takeTurns(raw, wrapper.getValue(), seconds, FEWEST_TURNS));
    }
    return times;
  }

  private static List<List<Double>> takeTurns(
      Callable<?> first, Callable<?> second, double seconds, int fewest) throws Exception {
    List<List<Double>> times = List.of(new ArrayList<>(), new ArrayList<>());
    long end = System.nanoTime() + (long) (seconds * 1e9);
    while (times.get(0).size() < fewest || System.nanoTime() < end) {
      times.get(0).add(milliseconds(first));
      times.get(1).add(milliseconds(second));
    }
    return times;
  }

  private static double milliseconds(Callable<?> call) throws Exception {
    long start = System.nanoTime();
    call.call();
    return (System.nanoTime() - start) / 1e6;
  }

  private static Object closed(AutoCloseable opened) throws Exception {
    opened.close();
    return opened;
  }
}
