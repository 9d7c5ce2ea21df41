package onnxbake;

/**
 * The parameters of question answering. What is not set keeps its baked default.
 *
 * <p>It is immutable: each method returns a changed copy. The graph checks the values at the call.
 */
public final class AnswerOptions {
  final Arguments arguments;

  /** The baked defaults. */
  public AnswerOptions() {
    this(Arguments.NONE);
  }

  private AnswerOptions(Arguments arguments) {
    this.arguments = arguments;
  }

  /** Most tokens in an answer, before it is widened to whole words. */
  public AnswerOptions withMaxAnswerLength(int tokens) {
    return integer("max_answer_length", tokens);
  }

  /** Whether there may be no answer. It needs a model trained for that, as on SQuAD 2. */
  public AnswerOptions withHandleImpossibleAnswer(boolean handle) {
    return integer("handle_impossible_answer", handle ? 1 : 0);
  }

  /** Lets another thread end the call. */
  public AnswerOptions withCancellation(Cancellation cancellation) {
    return new AnswerOptions(arguments.with(cancellation));
  }

  private AnswerOptions integer(String name, long value) {
    return new AnswerOptions(arguments.with(name, new long[] {value}));
  }
}
