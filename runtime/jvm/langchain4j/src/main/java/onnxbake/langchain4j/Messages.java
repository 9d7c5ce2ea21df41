package onnxbake.langchain4j;

import static dev.langchain4j.internal.Utils.isNullOrBlank;
import static java.util.stream.Collectors.joining;
import static onnxbake.langchain4j.Needs.unsupported;

import dev.langchain4j.agent.tool.ToolExecutionRequest;
import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ChatMessage;
import dev.langchain4j.data.message.Content;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.TextContent;
import dev.langchain4j.data.message.ToolExecutionResultMessage;
import dev.langchain4j.data.message.UserMessage;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import onnxbake.Message;
import onnxbake.ToolCall;

/** Converts LangChain4j's messages to ours, which hold only text and calls of tools. */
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
      return Message.user(text(user.contents()));
    }
    if (message instanceof AiMessage answer) {
      List<ToolCall> calls = answer.toolExecutionRequests().stream().map(Messages::call).toList();
      return Message.assistant(Objects.requireNonNullElse(answer.text(), ""), calls);
    }
    if (message instanceof ToolExecutionResultMessage result) {
      return Message.tool(text(result.contents()), result.id());
    }
    throw unsupported(
        "messages of the type " + message.type(), "give only system, user, AI and tool messages");
  }

  /** Other providers leave out the arguments of a tool that takes none. */
  private static ToolCall call(ToolExecutionRequest request) {
    String arguments = isNullOrBlank(request.arguments()) ? "{}" : request.arguments();
    return ToolCall.of(request.name(), arguments).withId(request.id());
  }

  private static String text(List<Content> contents) {
    return contents.stream().map(Messages::text).collect(joining("\n"));
  }

  private static String text(Content content) {
    if (content instanceof TextContent text) {
      return text.text();
    }
    String kind = content.type().name().toLowerCase(Locale.ROOT);
    throw unsupported(kind + " content", "give only text");
  }
}
