package onnxbake.langchain4j;

import dev.langchain4j.model.chat.Capability;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.request.DefaultChatRequestParameters;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.function.Function;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.JsonAnswer;
import onnxbake.JsonLimits;

/**
 * Builds either of the chat models.
 *
 * @param <M> the model
 */
public final class ChatModelBuilder<M> {
  /** What a chat model is made of. */
  record Settings(
      Bundle bundle,
      GenerateOptions options,
      ChatRequestParameters parameters,
      JsonLimits limits,
      List<ChatModelListener> listeners,
      Executor executor) {
    /** With a default of choices or a grammar, {@code AiServices} must not send its own schema. */
    Set<Capability> capabilities() {
      return JsonAnswer.isConstrained(bundle, options)
          ? Set.of()
          : Set.of(Capability.RESPONSE_FORMAT_JSON_SCHEMA);
    }
  }

  private final Bundle bundle;
  private final Function<Settings, M> constructor;
  private GenerateOptions options = new GenerateOptions();
  private ChatRequestParameters parameters = DefaultChatRequestParameters.EMPTY;
  private JsonLimits limits = new JsonLimits();
  private List<ChatModelListener> listeners = List.of();
  private Executor executor = Threads.SHARED;

  ChatModelBuilder(Bundle bundle, Function<Settings, M> constructor) {
    this.bundle = Needs.task(bundle, "generate");
    this.constructor = constructor;
  }

  /**
   * Sets the defaults in the bundle's own terms, which include beams, a seed and a grammar.
   * LangChain4j's parameters override them. Unless they choose another prompt cache or none, the
   * model reuses the prompts of its own requests.
   */
  public ChatModelBuilder<M> defaultOptions(GenerateOptions options) {
    this.options = Objects.requireNonNull(options, "options");
    return this;
  }

  /** Sets the defaults in LangChain4j's terms. A request's parameters override them. */
  public ChatModelBuilder<M> defaultRequestParameters(ChatRequestParameters parameters) {
    this.parameters = Objects.requireNonNull(parameters, "parameters");
    return this;
  }

  /** Sets how long the strings and lists of a record, or of any answer in JSON, may be. */
  public ChatModelBuilder<M> jsonLimits(JsonLimits limits) {
    this.limits = Objects.requireNonNull(limits, "limits");
    return this;
  }

  public ChatModelBuilder<M> listeners(List<ChatModelListener> listeners) {
    this.listeners = List.copyOf(listeners);
    return this;
  }

  /** Streams and asynchronous calls are generated on this. By default, each gets a thread. */
  public ChatModelBuilder<M> executor(Executor executor) {
    this.executor = Objects.requireNonNull(executor, "executor");
    return this;
  }

  /** Returns the model. A default parameter that no bundle can honour is refused here. */
  public M build() {
    Needs.modelName(bundle, parameters.modelName());
    GenerateOptions merged = Parameters.over(options, parameters);
    if (bundle.reusesPrompts()) {
      merged = merged.over(new GenerateOptions().withPromptCache(UUID.randomUUID().toString()));
    }
    Parameters.json(bundle, parameters, limits);
    Tools.offered(bundle, merged, parameters);
    var named = ChatRequestParameters.builder().modelName(bundle.model()).build();
    return constructor.apply(
        new Settings(bundle, merged, parameters.overrideWith(named), limits, listeners, executor));
  }
}
