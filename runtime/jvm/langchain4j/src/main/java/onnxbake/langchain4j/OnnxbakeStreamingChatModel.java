package onnxbake.langchain4j;

import dev.langchain4j.model.chat.Capability;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.response.ChatModelStreamingEvent;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Flow;
import onnxbake.Bundle;

/**
 * Answers in pieces, with a bundle baked {@code --with stream}. For anything but a single message
 * from the user, it must be baked {@code --with messages,stream}.
 */
public final class OnnxbakeStreamingChatModel implements StreamingChatModel {
  private final ChatModelBuilder.Settings settings;

  private OnnxbakeStreamingChatModel(ChatModelBuilder.Settings settings) {
    if (!settings.bundle().hasFeature("stream")) {
      throw new IllegalArgumentException(
          "this bundle lacks the feature stream: bake it with --with stream");
    }
    this.settings = settings;
  }

  public static ChatModelBuilder<OnnxbakeStreamingChatModel> builder(Bundle bundle) {
    return new ChatModelBuilder<>(bundle, OnnxbakeStreamingChatModel::new);
  }

  /** What no bundle can do is thrown from here. Any other error goes to the handler. */
  @Override
  public void doChat(ChatRequest request, StreamingChatResponseHandler handler) {
    ChatCall call = ChatCall.of(settings, request);
    settings.executor().execute(new StreamedAnswer(call, handler));
  }

  /** Each subscriber gets an answer of its own, and every error. */
  @Override
  public Flow.Publisher<ChatModelStreamingEvent> doChat(ChatRequest request) {
    return subscriber ->
        PublishingHandler.subscribe(subscriber, handler -> doChat(request, handler));
  }

  @Override
  public ChatRequestParameters defaultRequestParameters() {
    return settings.parameters();
  }

  @Override
  public Set<Capability> supportedCapabilities() {
    return settings.capabilities();
  }

  @Override
  public List<ChatModelListener> listeners() {
    return settings.listeners();
  }
}
