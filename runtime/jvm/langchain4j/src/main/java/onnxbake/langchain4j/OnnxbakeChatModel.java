package onnxbake.langchain4j;

import dev.langchain4j.model.chat.Capability;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.response.ChatResponse;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import onnxbake.Bundle;

/**
 * Answers with a bundle that generates text. For anything but a single message from the user, the
 * bundle must be baked {@code --with messages}.
 *
 * <pre>{@code
 * ChatModel model = OnnxbakeChatModel.builder(Bundle.open("chat.onnx")).build();
 * }</pre>
 */
public final class OnnxbakeChatModel implements ChatModel {
  private final ChatModelBuilder.Settings settings;

  private OnnxbakeChatModel(ChatModelBuilder.Settings settings) {
    this.settings = settings;
  }

  public static ChatModelBuilder<OnnxbakeChatModel> builder(Bundle bundle) {
    return new ChatModelBuilder<>(bundle, OnnxbakeChatModel::new);
  }

  @Override
  public ChatResponse doChat(ChatRequest request) {
    return ChatCall.of(settings, request).answer();
  }

  @Override
  public CompletableFuture<ChatResponse> doChatAsync(ChatRequest request) {
    return CompletableFuture.supplyAsync(() -> doChat(request), settings.executor());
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
