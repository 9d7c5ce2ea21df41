package onnxbake.springai;

import static onnxbake.springai.Refusals.unsupported;

import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import onnxbake.Message;
import onnxbake.ToolCall;
import org.springframework.ai.chat.messages.AssistantMessage;
import org.springframework.ai.chat.messages.ToolResponseMessage;
import org.springframework.ai.content.MediaContent;
import org.springframework.util.StringUtils;

/** Converts Spring AI's messages to ours, which hold only text and calls of tools. */
final class Messages {
  private Messages() {}

  /** Returns one message, or one for each of a turn's results. */
  static Stream<Message> of(org.springframework.ai.chat.messages.Message message) {
    if (message instanceof MediaContent content && !content.getMedia().isEmpty()) {
      throw unsupported("media", "give only text");
    }
    if (message instanceof ToolResponseMessage results) {
      return results.getResponses().stream()
          .map(it -> Message.tool(Objects.requireNonNullElse(it.responseData(), ""), it.id()));
    }
    List<ToolCall> calls =
        message instanceof AssistantMessage answer
            ? answer.getToolCalls().stream().map(Messages::call).toList()
            : List.of();
    String text = Objects.requireNonNullElse(message.getText(), "");
    return Stream.of(
        switch (message.getMessageType()) {
          case SYSTEM -> Message.system(text);
          case USER -> Message.user(text);
          case ASSISTANT -> Message.assistant(text, calls);
          case TOOL -> Message.tool(text);
        });
  }

  /** Other providers leave out the arguments of a tool that takes none. */
  private static ToolCall call(AssistantMessage.ToolCall call) {
    String arguments = StringUtils.hasText(call.arguments()) ? call.arguments() : "{}";
    return ToolCall.of(call.name(), arguments).withId(call.id());
  }
}
