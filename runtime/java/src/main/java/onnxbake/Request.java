package onnxbake;

import java.util.Map;

/** What stays the same through all the calls that produce one answer. */
final class Request {
  /** The values of the text and the roles, which only the first call gets. */
  final Map<String, Object> prompt;

  /** The values that every call gets. */
  final Map<String, Object> parameters;

  /** The caller's own cancellation. */
  final Cancellation cancellation;

  /** The library cancels this when nobody can want the rest of the answer. */
  final Cancellation dropped = new Cancellation();

  /** Whether {@link Pace} chooses {@code chunk_tokens}, as it does if a stream is given none. */
  final boolean isPaced;

  private Request(
      Signature signature, Map<String, Object> prompt, Arguments arguments, boolean isStream) {
    this.prompt = prompt;
    this.parameters = signature.singleAnswerValues(arguments);
    this.cancellation = arguments.cancellation;
    this.isPaced = isStream && !parameters.containsKey(Signature.CHUNK_TOKENS);
  }

  /** Returns a request for an answer that comes in pieces. */
  static Request streamed(Signature signature, Map<String, Object> prompt, Arguments arguments) {
    signature.checkFeature("stream");
    return new Request(signature, prompt, arguments, true);
  }

  /** Returns a request for an answer that comes from one call. */
  static Request whole(Signature signature, Map<String, Object> prompt, Arguments arguments) {
    return new Request(signature, prompt, arguments.without(Signature.CHUNK_TOKENS), false);
  }

  void checkNotCancelled() {
    if (cancellation.isCancelled()) {
      throw new CancelledException("the call was cancelled");
    }
    if (dropped.isCancelled()) {
      throw new CancelledException(
          "the answer was cancelled, because its stream or conversation was closed, or the"
              + " conversation went on without it");
    }
  }
}
