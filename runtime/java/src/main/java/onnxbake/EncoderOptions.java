package onnxbake;

import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.logging.Logger;

/**
 * The parameters of {@code embed}, {@code rerank}, {@code classify} and {@code entities}. What is
 * not set keeps its baked default.
 *
 * <p>It is immutable: each method returns a changed copy. The graph checks the values at the call.
 */
public final class EncoderOptions {
  private static final int MOST_LISTED = 8;

  final Arguments arguments;
  final Consumer<? super List<Integer>> truncationHandler;

  /** The baked defaults. */
  public EncoderOptions() {
    this(Arguments.NONE, EncoderOptions::warnOfTruncation);
  }

  private EncoderOptions(Arguments arguments, Consumer<? super List<Integer>> truncationHandler) {
    this.arguments = arguments;
    this.truncationHandler = truncationHandler;
  }

  /**
   * For {@code embed}, the name of one of the bundle's prompts, such as {@code "query"}. The empty
   * string is none, even if the bundle has a default.
   */
  public EncoderOptions withPrompt(String name) {
    return with(arguments.with("prompt", new String[] {name}));
  }

  /** A longer text, or pair of texts, is cut to this many tokens. */
  public EncoderOptions withMaxInputLength(int tokens) {
    return with(arguments.with("max_input_length", new long[] {tokens}));
  }

  /** Lets another thread end the call. */
  public EncoderOptions withCancellation(Cancellation cancellation) {
    return with(arguments.with(cancellation));
  }

  /**
   * Replaces the logged warning about texts that were cut. If there are any, {@code handler} gets
   * their indices once, before the call returns. What it throws is thrown by the call.
   */
  public EncoderOptions withTruncationHandler(Consumer<? super List<Integer>> handler) {
    return new EncoderOptions(arguments, Objects.requireNonNull(handler, "handler"));
  }

  private EncoderOptions with(Arguments changed) {
    return new EncoderOptions(changed, truncationHandler);
  }

  private static void warnOfTruncation(List<Integer> rows) {
    int listed = Math.min(rows.size(), MOST_LISTED);
    String more = listed < rows.size() ? " and " + (rows.size() - listed) + " more" : "";
    String problem = "the model read only a part of the texts at " + rows.subList(0, listed) + more;
    Logger.getLogger("onnxbake").warning(problem + ": split them, or raise max_input_length");
  }
}
