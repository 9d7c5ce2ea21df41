package onnxbake;

import java.util.List;
import java.util.logging.Logger;

/** Logs that the model has read only a part of its input. */
final class Truncation {
  private static final int MOST_LISTED = 8;

  private Truncation() {}

  static void warnOfRows(List<Integer> rows) {
    int listed = Math.min(rows.size(), MOST_LISTED);
    String more = listed < rows.size() ? " and " + (rows.size() - listed) + " more" : "";
    warnOf("the texts at " + rows.subList(0, listed) + more);
  }

  static void warnOf(String input) {
    String problem = "the model read only a part of " + input;
    Logger.getLogger("onnxbake").warning(problem + ": shorten it, or raise max_input_length");
  }
}
