package onnxbake.springai;

import onnxbake.GenerateOptions;
import org.springframework.ai.test.options.AbstractChatOptionsTests;

/** Spring AI's own tests of chat options. */
class ChatOptionsKitTest
    extends AbstractChatOptionsTests<OnnxbakeChatOptions, OnnxbakeChatOptions.Builder> {
  @Override
  protected Class<OnnxbakeChatOptions> getConcreteOptionsClass() {
    return OnnxbakeChatOptions.class;
  }

  @Override
  protected OnnxbakeChatOptions.Builder readyToBuildBuilder() {
    return OnnxbakeChatOptions.builder()
        .topK(3)
        .outputSchema("{}")
        .generateOptions(new GenerateOptions());
  }
}
