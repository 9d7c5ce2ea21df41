package onnxbake.springai;

import static onnxbake.springai.Refusals.unsupported;

import java.util.Objects;
import onnxbake.Message;
import org.springframework.ai.chat.messages.AssistantMessage;
import org.springframework.ai.content.MediaContent;

/** Converts Spring AI's messages to ours, which hold only a role and a text. */
final class Messages {
  private Messages() {}

  static Message of(org.springframework.ai.chat.messages.Message message) {
    if (message instanceof MediaContent content && !content.getMedia().isEmpty()) {
      throw unsupported("media", "give only text");
    }
    if (message instanceof AssistantMessage answer && answer.hasToolCalls()) {
      throw unsupported("tools", "remove the tool calls from the messages");
    }
    String text = Objects.requireNonNullElse(message.getText(), "");
    return switch (message.getMessageType()) {
      case SYSTEM -> Message.system(text);
      case USER -> Message.user(text);
      case ASSISTANT -> Message.assistant(text);
      case TOOL -> throw unsupported("tools", "remove their responses from the messages");
    };
  }
}
