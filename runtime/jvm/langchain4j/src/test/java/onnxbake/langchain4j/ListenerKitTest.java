package onnxbake.langchain4j;

import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.common.AbstractChatModelListenerIT;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import java.util.List;
import onnxbake.GenerateOptions;
import onnxbake.InputException;

/** LangChain4j's own tests of what a chat model tells its listeners. */
class ListenerKitTest extends AbstractChatModelListenerIT {
  @Override
  protected ChatModel createModel(ChatModelListener listener) {
    return model(listener, Bundles.SAMPLING);
  }

  @Override
  protected ChatModel createFailingModel(ChatModelListener listener) {
    return model(listener, Bundles.SAMPLING.withMinP(2));
  }

  private ChatModel model(ChatModelListener listener, GenerateOptions options) {
    var parameters =
        ChatRequestParameters.builder()
            .temperature(temperature())
            .topP(topP())
            .maxOutputTokens(maxTokens());
    return OnnxbakeChatModel.builder(Bundles.chat())
        .defaultOptions(options)
        .defaultRequestParameters(parameters.build())
        .listeners(List.of(listener))
        .build();
  }

  @Override
  protected String modelName() {
    return Bundles.chat().model();
  }

  @Override
  protected Class<? extends Exception> expectedExceptionClass() {
    return InputException.class;
  }

  @Override
  protected boolean supportsTools() {
    return false;
  }
}
