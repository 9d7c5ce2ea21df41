package onnxbake.langchain4j;

import static java.util.stream.Collectors.joining;
import static onnxbake.langchain4j.Needs.unsupported;

import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ChatMessage;
import dev.langchain4j.data.message.Content;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.TextContent;
import dev.langchain4j.data.message.UserMessage;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import onnxbake.Message;

/** Converts LangChain4j's messages to ours, which hold only a role and a text. */
final class Messages {
  private Messages() {}

  static List<Message> of(List<ChatMessage> messages) {
    return messages.stream().map(Messages::of).toList();
  }

  private static Message of(ChatMessage message) {
    if (message instanceof SystemMessage system) {
      return Message.system(system.text());
    }
    if (message instanceof UserMessage user) {
      if (user.name() != null) {
        throw unsupported("the name of a user", "put it in the message's text");
      }
      return Message.user(user.contents().stream().map(Messages::text).collect(joining("\n")));
    }
    if (message instanceof AiMessage answer) {
      if (answer.hasToolExecutionRequests()) {
        throw unsupported("tools", "remove the tool calls from the messages");
      }
      return Message.assistant(Objects.requireNonNullElse(answer.text(), ""));
    }
    throw unsupported(
        "messages of the type " + message.type(), "give only system, user and AI messages");
  }

  private static String text(Content content) {
    if (content instanceof TextContent text) {
      return text.text();
    }
    String kind = content.type().name().toLowerCase(Locale.ROOT);
    throw unsupported(kind + " content", "give only text");
  }
}
