package onnxbake.langchain4j;

import dev.langchain4j.model.chat.response.ChatModelStreamingEvent;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.CompleteResponse;
import dev.langchain4j.model.chat.response.CompleteToolCall;
import dev.langchain4j.model.chat.response.PartialResponse;
import dev.langchain4j.model.chat.response.PartialResponseContext;
import dev.langchain4j.model.chat.response.PartialThinking;
import dev.langchain4j.model.chat.response.PartialThinkingContext;
import dev.langchain4j.model.chat.response.PartialToolCall;
import dev.langchain4j.model.chat.response.PartialToolCallContext;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.chat.response.StreamingHandle;
import java.util.concurrent.Flow;
import java.util.concurrent.SubmissionPublisher;
import java.util.function.Consumer;

/** Passes an answer on to a subscriber. The model waits for a slow one, and stops if it cancels. */
final class PublishingHandler implements StreamingChatResponseHandler {
  private static final int BUFFERED_PIECES = 4;

  /** It does not deliver on the model's executor, all of whose threads may be waiting for it. */
  private final SubmissionPublisher<ChatModelStreamingEvent> events =
      new SubmissionPublisher<>(Threads.SHARED, BUFFERED_PIECES);

  private PublishingHandler() {}

  /** {@code start} begins an answer for the handler that it is given. */
  static void subscribe(
      Flow.Subscriber<? super ChatModelStreamingEvent> subscriber,
      Consumer<StreamingChatResponseHandler> start) {
    PublishingHandler handler = new PublishingHandler();
    handler.events.subscribe(subscriber);
    try {
      start.accept(handler);
    } catch (RuntimeException error) {
      handler.onError(error);
    }
  }

  @Override
  public void onPartialResponse(PartialResponse piece, PartialResponseContext context) {
    publish(piece, context.streamingHandle());
  }

  @Override
  public void onPartialThinking(PartialThinking piece, PartialThinkingContext context) {
    publish(piece, context.streamingHandle());
  }

  @Override
  public void onPartialToolCall(PartialToolCall piece, PartialToolCallContext context) {
    publish(piece, context.streamingHandle());
  }

  @Override
  public void onCompleteToolCall(CompleteToolCall call) {
    events.submit(call);
  }

  @Override
  public void onCompleteResponse(ChatResponse response) {
    events.submit(new CompleteResponse(response));
    events.close();
  }

  @Override
  public void onError(Throwable error) {
    events.closeExceptionally(error);
  }

  private void publish(ChatModelStreamingEvent piece, StreamingHandle answer) {
    events.submit(piece);
    if (!events.hasSubscribers()) {
      answer.cancel();
    }
  }
}
