package onnxbake;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The automata of JSON's strings, numbers and formats. Python's compiler generates them, and {@code
 * scripts/java_automata.py} describes their file.
 */
final class Automata {
  private static final String RESOURCE = "/onnxbake/automata.txt";
  private static final Map<String, int[][]> PARSED = new HashMap<>();
  private static Map<String, String> lines;

  private Automata() {}

  /** Returns the states of the automaton of this name, or null if there is none. */
  static synchronized int[][] named(String name) {
    if (lines == null) {
      lines = read();
    }
    if (!PARSED.containsKey(name) && lines.containsKey(name)) {
      PARSED.put(name, parse(lines.get(name)));
    }
    return PARSED.get(name);
  }

  private static Map<String, String> read() {
    String problem = "onnxbake lacks its resource " + RESOURCE.substring(1);
    String message = problem + ": keep that file when you repackage the jar";
    try (InputStream stream = Automata.class.getResourceAsStream(RESOURCE)) {
      if (stream == null) {
        throw new BundleException(message);
      }
      Map<String, String> found = new HashMap<>();
      BufferedReader reader = new BufferedReader(new InputStreamReader(stream, US_ASCII));
      for (String line = reader.readLine(); line != null; line = reader.readLine()) {
        int tab = line.indexOf('\t');
        found.put(line.substring(0, tab), line.substring(tab + 1));
      }
      return found;
    } catch (IOException error) {
      throw new BundleException(message, error);
    }
  }

  private static int[][] parse(String line) {
    List<Object> rows = Json.array(line);
    int[][] states = new int[rows.size()][];
    for (int state = 0; state < states.length; state++) {
      List<?> values = (List<?>) rows.get(state);
      states[state] = new int[values.size()];
      for (int at = 0; at < values.size(); at++) {
        states[state][at] = ((Number) values.get(at)).intValue();
      }
    }
    return states;
  }
}
