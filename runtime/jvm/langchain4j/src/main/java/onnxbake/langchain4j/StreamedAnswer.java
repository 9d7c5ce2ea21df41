package onnxbake.langchain4j;

import dev.langchain4j.agent.tool.ToolExecutionRequest;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.CompleteToolCall;
import dev.langchain4j.model.chat.response.PartialResponse;
import dev.langchain4j.model.chat.response.PartialResponseContext;
import dev.langchain4j.model.chat.response.PartialThinking;
import dev.langchain4j.model.chat.response.PartialThinkingContext;
import dev.langchain4j.model.chat.response.PartialToolCall;
import dev.langchain4j.model.chat.response.PartialToolCallContext;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.chat.response.StreamingHandle;
import java.util.List;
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

  /** It is set before the handler is given a way to cancel. */
  private volatile Pieces pieces;

  StreamedAnswer(ChatCall call, StreamingChatResponseHandler handler) {
    this.call = call;
    this.handler = handler;
  }

  @Override
  public void run() {
    try (Pieces opened = call.pieces()) {
      pieces = opened;
      tellReasoning();
      tellText();
      tellEnd(call.response(opened.result()));
    } catch (RuntimeException | Error error) { // Unless it is told, the caller waits for ever.
      if (!isCancelled) {
        report(error);
      }
    }
  }

  /** The model stops at once, even while it writes a call of a tool. */
  @Override
  public void cancel() {
    isCancelled = true;
    pieces.close();
  }

  @Override
  public boolean isCancelled() {
    return isCancelled;
  }

  private void tellReasoning() {
    var context = new PartialThinkingContext(this);
    for (var next = pieces.nextReasoning(); next.isPresent(); next = pieces.nextReasoning()) {
      var piece = new PartialThinking(next.get());
      tell(() -> handler.onPartialThinking(piece, context));
    }
  }

  private void tellText() {
    var context = new PartialResponseContext(this);
    pieces.forEachRemaining(
        piece -> tell(() -> handler.onPartialResponse(new PartialResponse(piece), context)));
  }

  /** The calls are told only now that all are whole, since the handler may run them. */
  private void tellEnd(ChatResponse response) {
    List<ToolExecutionRequest> requests = response.aiMessage().toolExecutionRequests();
    for (int index = 0; index < requests.size(); index++) {
      ToolExecutionRequest request = requests.get(index);
      var onlyPart =
          PartialToolCall.builder()
              .index(index)
              .id(request.id())
              .name(request.name())
              .partialArguments(request.arguments())
              .build();
      var whole = new CompleteToolCall(index, request);
      tell(() -> handler.onPartialToolCall(onlyPart, new PartialToolCallContext(this)));
      tell(() -> handler.onCompleteToolCall(whole));
    }
    tell(() -> handler.onCompleteResponse(response));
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
