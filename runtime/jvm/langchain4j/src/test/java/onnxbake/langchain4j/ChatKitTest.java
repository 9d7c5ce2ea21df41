package onnxbake.langchain4j;

import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.common.AbstractChatModelIT;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import java.util.List;
import org.junit.jupiter.api.extension.ExtendWith;

/** LangChain4j's own tests of a chat model. */
@ExtendWith(KitBundle.class)
class ChatKitTest extends AbstractChatModelIT {
  private static ChatModelBuilder<OnnxbakeChatModel> builder() {
    return OnnxbakeChatModel.builder(KitBundle.get()).defaultOptions(KitBundle.OPTIONS);
  }

  @Override
  protected List<ChatModel> models() {
    return List.of(builder().build());
  }

  @Override
  protected ChatModel createModelWith(ChatRequestParameters parameters) {
    return builder().defaultRequestParameters(parameters).build();
  }

  @Override
  protected ChatRequestParameters createIntegrationSpecificParameters(int tokens) {
    return createParameters(tokens);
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
