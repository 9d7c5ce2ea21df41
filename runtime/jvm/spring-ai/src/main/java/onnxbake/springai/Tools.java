package onnxbake.springai;

import java.util.List;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.Message;
import onnxbake.Tool;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.model.tool.ToolCallingChatOptions;
import org.springframework.ai.tool.ToolCallback;
import org.springframework.ai.tool.definition.ToolDefinition;
import org.springframework.util.CollectionUtils;

/** Converts Spring AI's tools to ours. */
final class Tools {
  private Tools() {}

  /** Returns the tools of a prompt's options, or else those of the model's. */
  static List<Tool> of(Bundle bundle, ChatOptions given, ToolCallingChatOptions defaults) {
    List<ToolCallback> callbacks =
        given instanceof ToolCallingChatOptions own
                && !CollectionUtils.isEmpty(own.getToolCallbacks())
            ? own.getToolCallbacks()
            : defaults.getToolCallbacks();
    if (CollectionUtils.isEmpty(callbacks)) {
      return List.of();
    }
    if (!bundle.hasFeature("tools")) {
      throw Refusals.unsupported("tools in this bundle", "bake it with --with tools");
    }
    return callbacks.stream().map(ToolCallback::getToolDefinition).map(Tools::of).toList();
  }

  /**
   * Returns the options with the tool choice, which may be null. {@code ChatClient} repeats its
   * options after each result, so a choice that forced a call then would never end its loop.
   */
  static GenerateOptions chosen(GenerateOptions options, String choice, List<Message> messages) {
    if (choice == null) {
      return options;
    }
    boolean followsResults =
        !messages.isEmpty() && messages.get(messages.size() - 1).role() == Message.Role.TOOL;
    return options.withToolChoice(followsResults && !choice.equals("none") ? "auto" : choice);
  }

  private static Tool of(ToolDefinition tool) {
    return Tool.of(tool.name(), tool.description(), tool.inputSchema())
        .withEnforcedSchema(Schemas.enforced(tool.inputSchema()));
  }
}
