package onnxbake.springai;

import static org.springframework.ai.chat.observation.ChatModelObservationDocumentation.CHAT_MODEL_OPERATION;

import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.observation.contextpropagation.ObservationThreadLocalAccessor;
import java.util.Objects;
import java.util.UUID;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import org.springframework.ai.chat.model.ChatModel;
import org.springframework.ai.chat.model.ChatResponse;
import org.springframework.ai.chat.model.MessageAggregator;
import org.springframework.ai.chat.observation.ChatModelObservationContext;
import org.springframework.ai.chat.observation.DefaultChatModelObservationConvention;
import org.springframework.ai.chat.prompt.Prompt;
import reactor.core.publisher.Flux;

/**
 * Answers with a bundle that generates text. To stream, it must be baked {@code --with stream}. For
 * anything but a single message from the user, it must be baked {@code --with messages}.
 *
 * <p>Unless its {@link GenerateOptions} choose another prompt cache or none, a model reuses the
 * prompts of its own calls.
 */
public final class OnnxbakeChatModel implements ChatModel {
  private final Bundle bundle;
  private final OnnxbakeChatOptions defaults;
  private final ObservationRegistry observations;

  /** It is not among the defaults, because a model for another tenant may be given those. */
  private final GenerateOptions ownCache;

  public OnnxbakeChatModel(Bundle bundle) {
    this(bundle, new GenerateOptions());
  }

  /** The options of a prompt override {@code defaults}. */
  public OnnxbakeChatModel(Bundle bundle, GenerateOptions defaults) {
    this(
        bundle,
        OnnxbakeChatOptions.builder().generateOptions(defaults).build(),
        ObservationRegistry.NOOP);
  }

  /**
   * Each call is reported to {@code observations}. A default that no bundle supports is refused
   * here.
   */
  public OnnxbakeChatModel(
      Bundle bundle, OnnxbakeChatOptions defaults, ObservationRegistry observations) {
    Refusals.checkTask(bundle, "generate");
    Refusals.checkModel(bundle, defaults.getModel());
    GenerateOptions base =
        Objects.requireNonNullElseGet(defaults.getGenerateOptions(), GenerateOptions::new);
    GenerateOptions merged = Parameters.over(base, defaults);
    GenerateOptions none = new GenerateOptions();
    this.ownCache =
        bundle.reusesPrompts() ? none.withPromptCache(UUID.randomUUID().toString()) : none;
    this.bundle = bundle;
    this.defaults = defaults.mutate().model(bundle.model()).generateOptions(merged).build();
    this.observations = Objects.requireNonNull(observations, "observations");
  }

  @Override
  public OnnxbakeChatOptions getOptions() {
    return defaults;
  }

  @Override
  public ChatResponse call(Prompt prompt) {
    ChatModelObservationContext context = context(prompt, false);
    return observation(context)
        .observe(
            () -> {
              ChatResponse response = new ChatCall(bundle, defaults, ownCache, prompt).answer();
              context.setResponse(response);
              return response;
            });
  }

  /** Each subscriber gets an answer of its own, and every error. Cancelling stops the model. */
  @Override
  public Flux<ChatResponse> stream(Prompt prompt) {
    return Flux.deferContextual(
        caller -> {
          ChatModelObservationContext context = context(prompt, true);
          Observation observation =
              observation(context)
                  .parentObservation(caller.getOrDefault(ObservationThreadLocalAccessor.KEY, null))
                  .start();
          Flux<ChatResponse> pieces =
              Flux.defer(() -> new ChatCall(bundle, defaults, ownCache, prompt).stream());
          if (observation.isNoop()) {
            return pieces; // Nobody would read the whole answer, so it need not be put together.
          }
          return new MessageAggregator()
              .aggregate(pieces, context::setResponse)
              .doOnError(observation::error)
              .doFinally(signal -> observation.stop());
        });
  }

  private ChatModelObservationContext context(Prompt prompt, boolean isStream) {
    Prompt named =
        prompt.getOptions() == null ? new Prompt(prompt.getInstructions(), defaults) : prompt;
    return ChatModelObservationContext.builder()
        .prompt(named)
        .provider("onnxbake")
        .streaming(isStream)
        .build();
  }

  private Observation observation(ChatModelObservationContext context) {
    return CHAT_MODEL_OPERATION.observation(
        null, new DefaultChatModelObservationConvention(), () -> context, observations);
  }
}
