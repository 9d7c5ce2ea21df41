package onnxbake;

import static java.util.Collections.nCopies;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Runs lists of any length through a bundle's graph, a batch at a time. */
final class BatchedCall {
  private final Session session;
  private final String task;

  /** The rows of each text input, by its name. */
  private final Map<String, String[]> texts = new LinkedHashMap<>();

  BatchedCall(Session session, String task) {
    this.session = session;
    this.task = task;
  }

  /** Adds the rows of the text input {@code name}. */
  BatchedCall with(String name, List<String> rows) {
    if (rows == null) {
      throw new InputException(name + " must not be null: give a list of strings");
    }
    texts.put(name, rows.toArray(new String[0]));
    return this;
  }

  /**
   * Returns one result for each row, in order. {@code read} converts a batch's outputs to results.
   * All batches get the same parameters, and fresh seeds unless one is given or baked.
   */
  <T> List<T> run(Arguments arguments, Function<Outputs, List<T>> read) {
    session.signature.checkTask(task);
    Map<String, Object> values = session.signature.parameterValues(arguments);
    long[] lengths = Inputs.rowLengths(texts);
    Rows own = new Rows(texts, arguments);
    Function<Rows, List<T>> runner =
        all -> inBatches(all, all == own ? lengths : Inputs.rowLengths(all.texts), values, read);
    return session.whileOpen(() -> session.gatherer.run(own, runner));
  }

  private <T> List<T> inBatches(
      Rows all, long[] lengths, Map<String, Object> values, Function<Outputs, List<T>> read) {
    List<T> found = new ArrayList<>(nCopies(lengths.length, null));
    for (int[] rows : new Batches(session.metadata, values, Memory::available).split(lengths)) {
      all.texts.forEach((name, column) -> values.put(name, select(column, rows)));
      session.signature.drawSeeds(all.arguments, rows.length, values);
      List<T> results = session.run(values, all.arguments.cancellation, read);
      for (int at = 0; at < rows.length; at++) {
        found.set(rows[at], results.get(at));
      }
    }
    return found;
  }

  private static String[] select(String[] column, int[] rows) {
    String[] selected = new String[rows.length];
    for (int at = 0; at < rows.length; at++) {
      selected[at] = column[rows[at]];
    }
    return selected;
  }
}
