package onnxbake;

import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;

/**
 * The parameters of {@code embed}, {@code rerank}, {@code classify} and {@code entities}. What is
 * not set keeps its baked default.
 *
 * <p>It is immutable: each method returns a changed copy. The graph checks the values at the call.
 */
public final class EncoderOptions {
  final Arguments arguments;
  final Consumer<? super List<Integer>> truncationHandler;

  /** The baked defaults. */
  public EncoderOptions() {
    this(Arguments.NONE, Truncation::warnOfRows);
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
}
