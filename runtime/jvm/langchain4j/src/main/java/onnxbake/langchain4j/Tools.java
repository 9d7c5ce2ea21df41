package onnxbake.langchain4j;

import dev.langchain4j.agent.tool.ToolSpecification;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.request.ToolChoice;
import dev.langchain4j.model.chat.request.json.JsonObjectSchema;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.Tool;

/** Converts LangChain4j's tools to ours. */
final class Tools {
  private Tools() {}

  /** Returns the options with the tools and the tool choice that {@code given} sets. */
  static GenerateOptions offered(
      Bundle bundle, GenerateOptions options, ChatRequestParameters given) {
    List<ToolSpecification> tools =
        Objects.requireNonNullElse(given.toolSpecifications(), List.of());
    ToolChoice choice = given.toolChoice();
    if (!bundle.hasFeature("tools")) {
      if (!tools.isEmpty() || choice == ToolChoice.REQUIRED) {
        throw Needs.unsupported(
            "tools or ToolChoice.REQUIRED in this bundle", "bake it with --with tools");
      }
      return options;
    }
    if (!tools.isEmpty()) {
      options = options.withTools(tools.stream().map(Tools::of).toList());
    }
    return choice == null
        ? options
        : options.withToolChoice(choice.name().toLowerCase(Locale.ROOT));
  }

  private static Tool of(ToolSpecification tool) {
    JsonObjectSchema parameters = tool.parameters();
    return parameters == null
        ? Tool.of(tool.name(), tool.description(), null)
        : Tool.of(tool.name(), tool.description(), Schemas.told(parameters))
            .withEnforcedSchema(Schemas.enforced(parameters));
  }
}
