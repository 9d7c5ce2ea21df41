package onnxbake;

import java.util.Arrays;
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
   * For {@code embed} and {@code rerank}, the name of one of the bundle's prompts, such as {@code
   * "query"}. The empty string is none, even if the bundle has a default.
   */
  public EncoderOptions withPrompt(String name) {
    return with(arguments.with("prompt", new String[] {name}));
  }

  /** For {@code classify} with a zero-shot bundle, which needs them: the labels to choose from. */
  public EncoderOptions withLabels(List<String> labels) {
    if (labels == null) {
      throw new InputException("labels must not be null: give a list of strings");
    }
    return with(arguments.with("labels", labels.toArray(new String[0])));
  }

  /** See {@link #withLabels(List)}. */
  public EncoderOptions withLabels(String... labels) {
    return withLabels(labels == null ? null : Arrays.asList(labels));
  }

  /** The sentence that a text is tested for, with <code>{}</code> in the place of the label. */
  public EncoderOptions withHypothesisTemplate(String template) {
    return with(arguments.with("hypothesis_template", new String[] {template}));
  }

  /** Whether to score each label alone, as several may be true. Else the scores add up to 1. */
  public EncoderOptions withMultiLabel(boolean multiLabel) {
    return with(arguments.with("multi_label", new long[] {multiLabel ? 1 : 0}));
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
