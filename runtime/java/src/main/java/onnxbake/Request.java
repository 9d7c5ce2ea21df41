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

  /** The scope of the {@link PromptCache} that the prompt may use, or null. */
  final String cacheScope;

  /** The answer comes in pieces if it {@code isStream}, and otherwise from one call. */
  Request(Signature signature, Map<String, Object> prompt, Arguments arguments, boolean isStream) {
    this.cacheScope = arguments.cacheScope();
    if (isStream || cacheScope != null) {
      signature.checkFeature("stream");
    }
    this.prompt = prompt;
    this.parameters = signature.singleAnswerValues(arguments);
    this.cancellation = arguments.cancellation;
    this.isPaced = isStream && !parameters.containsKey(Signature.CHUNK_TOKENS);
    if (!isStream) {
      parameters.remove(Signature.CHUNK_TOKENS); // A conversation's default is for its streams.
    }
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
