package onnxbake.langchain4j;

import dev.langchain4j.model.chat.response.PartialResponse;
import dev.langchain4j.model.chat.response.PartialResponseContext;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.chat.response.StreamingHandle;
import java.util.logging.Level;
import java.util.logging.Logger;
import onnxbake.Pieces;

/**
 * Generates one answer for a handler, by LangChain4j's rules: what the handler throws goes to its
 * {@code onError} and does not end the answer, and after a cancellation it hears nothing more.
 */
final class StreamedAnswer implements Runnable, StreamingHandle {
  private final ChatCall call;
  private final StreamingChatResponseHandler handler;
  private volatile boolean isCancelled;

  StreamedAnswer(ChatCall call, StreamingChatResponseHandler handler) {
    this.call = call;
    this.handler = handler;
  }

  @Override
  public void run() {
    PartialResponseContext context = new PartialResponseContext(this);
    try (Pieces pieces = call.pieces()) {
      while (!isCancelled && pieces.hasNext()) {
        PartialResponse piece = new PartialResponse(pieces.next());
        tell(() -> handler.onPartialResponse(piece, context));
      }
      tell(() -> handler.onCompleteResponse(call.response(pieces.result())));
    } catch (RuntimeException | Error error) { // Unless it is told, the caller waits for ever.
      report(error);
    }
  }

  /** The model stops when it has finished the piece that it is generating. */
  @Override
  public void cancel() {
    isCancelled = true;
  }

  @Override
  public boolean isCancelled() {
    return isCancelled;
  }

  private void tell(Runnable callback) {
    try {
      if (!isCancelled) {
        callback.run();
      }
    } catch (RuntimeException error) {
      report(error);
    }
  }

  private void report(Throwable error) {
    try {
      handler.onError(error);
    } catch (RuntimeException thrown) {
      Logger.getLogger("onnxbake").log(Level.WARNING, "the handler's onError failed", thrown);
    }
  }
}
