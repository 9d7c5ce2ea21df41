package onnxbake.langchain4j;

import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.common.AbstractStreamingChatModelIT;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import java.util.List;
import org.junit.jupiter.api.extension.ExtendWith;

/** LangChain4j's own tests of a streaming chat model. */
@ExtendWith(KitBundle.class)
class StreamingChatKitTest extends AbstractStreamingChatModelIT {
  private static ChatModelBuilder<OnnxbakeStreamingChatModel> builder() {
    return OnnxbakeStreamingChatModel.builder(KitBundle.get()).defaultOptions(KitBundle.OPTIONS);
  }

  @Override
  protected List<StreamingChatModel> models() {
    return List.of(builder().build());
  }

  @Override
  protected StreamingChatModel createModelWith(ChatRequestParameters parameters) {
    return builder().defaultRequestParameters(parameters).build();
  }

  @Override
  protected ChatRequestParameters createIntegrationSpecificParameters(int tokens) {
    return createParameters(tokens);
  }

  @Override
  public StreamingChatModel createModelWith(ChatModelListener listener) {
    return builder().listeners(List.of(listener)).build();
  }

  @Override
  protected boolean supportsModelNameParameter() {
    return false;
  }

  @Override
  protected boolean supportsTools() {
    return KitBundle.get().hasFeature("tools");
  }

  @Override
  protected boolean supportsToolChoiceRequired() {
    return supportsTools();
  }

  @Override
  protected boolean supportsSingleImageInputAsBase64EncodedString() {
    return false;
  }

  @Override
  protected boolean supportsSingleImageInputAsPublicURL() {
    return false;
  }
}
