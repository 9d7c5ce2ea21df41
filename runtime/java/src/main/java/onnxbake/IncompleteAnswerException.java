package onnxbake;

import java.util.List;

/**
 * A limit or a stop string ended an answer before it met its choices or its grammar, or before a
 * call of a tool was whole.
 */
public final class IncompleteAnswerException extends OnnxbakeException {
  private static final long serialVersionUID = 1;

  private final String partial;
  private final transient List<List<Result>> results;

  IncompleteAnswerException(String message, String partial, List<List<Result>> results) {
    super(message, null);
    this.partial = partial;
    this.results = results;
  }

  /** The text of the first answer that is incomplete. */
  public String partial() {
    return partial;
  }

  /**
   * All that the call gave, complete or not: for each text, its results. It is null in a copy that
   * was deserialized.
   */
  public List<List<Result>> results() {
    return results;
  }
}
