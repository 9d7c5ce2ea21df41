package onnxbake.langchain4j;

import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.common.AbstractStreamingChatModelListenerIT;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import java.util.List;
import onnxbake.GenerateOptions;
import onnxbake.InputException;

/** LangChain4j's own tests of what a streaming chat model tells its listeners. */
class StreamingListenerKitTest extends AbstractStreamingChatModelListenerIT {
  @Override
  protected StreamingChatModel createModel(ChatModelListener listener) {
    return model(listener, Bundles.SAMPLING);
  }

  @Override
  protected StreamingChatModel createFailingModel(ChatModelListener listener) {
    return model(listener, Bundles.SAMPLING.withMinP(2));
  }

  private StreamingChatModel model(ChatModelListener listener, GenerateOptions options) {
    var parameters =
        ChatRequestParameters.builder()
            .temperature(temperature())
            .topP(topP())
            .maxOutputTokens(maxTokens());
    return OnnxbakeStreamingChatModel.builder(Bundles.chat())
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
