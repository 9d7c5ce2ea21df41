package onnxbake.springai;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.logging.Logger;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.JsonAnswer;
import onnxbake.JsonLimits;
import onnxbake.Message;
import onnxbake.Pieces;
import onnxbake.Result;
import onnxbake.Tool;
import onnxbake.ToolCall;
import org.springframework.ai.chat.messages.AssistantMessage;
import org.springframework.ai.chat.metadata.ChatGenerationMetadata;
import org.springframework.ai.chat.metadata.ChatResponseMetadata;
import org.springframework.ai.chat.metadata.DefaultUsage;
import org.springframework.ai.chat.model.ChatResponse;
import org.springframework.ai.chat.model.Generation;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.chat.prompt.Prompt;
import reactor.core.publisher.Flux;
import reactor.core.publisher.SynchronousSink;
import reactor.core.scheduler.Schedulers;

/** One prompt, in a bundle's terms. */
final class ChatCall {
  /** Ids count on from a random one, since drawing each would be most of the adapter's time. */
  private static final UUID FIRST_ID = UUID.randomUUID();

  private static final AtomicLong LOW_BITS = new AtomicLong(FIRST_ID.getLeastSignificantBits());

  /** The key of a message's reasoning, as in Spring AI's model for OpenAI. */
  private static final String REASONING = "reasoningContent";

  private final String id =
      new UUID(FIRST_ID.getMostSignificantBits(), LOW_BITS.getAndIncrement()).toString();
  private final Bundle bundle;
  private final List<Message> messages;
  private final GenerateOptions options;
  private final boolean hasTools;

  /** This is null unless the prompt asks for JSON. */
  private final JsonAnswer json;

  /** The prompt's options override {@code defaults}. What no bundle can do is refused here. */
  ChatCall(Bundle bundle, OnnxbakeChatOptions defaults, GenerateOptions ownCache, Prompt prompt) {
    ChatOptions given = Objects.requireNonNullElse(prompt.getOptions(), defaults);
    Refusals.checkModel(bundle, given.getModel());
    OnnxbakeChatOptions own = defaults.mutate().withOwnOptionsOf(given).build();
    GenerateOptions free =
        Parameters.over(own.getGenerateOptions(), given, defaults).over(ownCache);
    List<Message> asked = prompt.getInstructions().stream().flatMap(Messages::of).toList();
    List<Tool> tools = Tools.of(bundle, given, defaults);
    this.hasTools = !tools.isEmpty();
    free = Tools.chosen(hasTools ? free.withTools(tools) : free, own.getToolChoice(), asked);

    // An output schema is not in the prompt yet. One that is there yields to the caller's grammar.
    String schema = own.getOutputSchema();
    boolean isTold = schema == null;
    if (isTold && !JsonAnswer.isConstrained(bundle, free)) {
      schema = Schemas.inPrompt(asked);
    }
    JsonLimits limits = Objects.requireNonNullElseGet(own.getJsonLimits(), JsonLimits::new);
    this.bundle = bundle;
    this.json = schema == null ? null : new JsonAnswer(bundle, Schemas.enforced(schema), limits);
    this.options = json == null ? free : free.withGrammar(json.grammar());
    this.messages = isTold ? asked : JsonAnswer.withSchema(asked, schema);
  }

  /** Returns a generation for each of {@code num_return_sequences}. */
  ChatResponse answer() {
    List<Result> results =
        isSingleText() ? bundle.run(firstText(), options) : bundle.runChat(messages, options);
    bundle.checkComplete(results, options);
    if (results.get(0).truncated()) {
      Logger.getLogger("onnxbake")
          .warning("the model read only a part of the prompt: raise max_input_length");
    }
    List<Generation> all = results.stream().map(it -> finished(it.output(), it)).toList();
    return new ChatResponse(all, metadata().usage(usage(results)).build());
  }

  /**
   * Returns a response for each piece, and then one with no text that has the calls of tools, the
   * finish reason and the usage. The model runs only as far as there is demand, and never on the
   * subscriber's thread.
   */
  Flux<ChatResponse> stream() {
    StringBuilder reasoning = new StringBuilder();
    return Flux.<ChatResponse, Pieces>generate(
            this::pieces, (pieces, sink) -> emitNext(pieces, reasoning, sink), Pieces::close)
        .subscribeOn(Schedulers.boundedElastic());
  }

  private Pieces pieces() {
    return isSingleText() ? bundle.pieces(firstText(), options) : bundle.pieces(messages, options);
  }

  /** A piece of reasoning has no text, and all the reasoning so far: Spring AI keeps the last. */
  private Pieces emitNext(
      Pieces pieces, StringBuilder reasoning, SynchronousSink<ChatResponse> sink) {
    Optional<String> thought = pieces.nextReasoning();
    if (thought.isPresent() || pieces.hasNext()) {
      Generation piece =
          new Generation(
              thought.isPresent()
                  ? message("", reasoning.append(thought.get()).toString(), List.of())
                  : new AssistantMessage(pieces.next()));
      sink.next(new ChatResponse(List.of(piece), metadata().build()));
    } else {
      Result whole = pieces.result();
      ChatResponseMetadata metadata = metadata().usage(usage(List.of(whole))).build();
      sink.next(new ChatResponse(List.of(finished("", whole)), metadata));
      sink.complete();
    }
    return pieces;
  }

  /** A bundle takes this without {@code --with messages}, and can gather it into a batch. */
  private boolean isSingleText() {
    return !hasTools && messages.size() == 1 && messages.get(0).role() == Message.Role.USER;
  }

  private String firstText() {
    return messages.get(0).content();
  }

  private ChatResponseMetadata.Builder metadata() {
    return ChatResponseMetadata.builder().id(id).model(bundle.model());
  }

  private Generation finished(String text, Result result) {
    if (json != null) {
      json.warnIfCut(result);
    }
    String reason =
        result.finishReason() == Result.FinishReason.EOS ? "STOP" : result.finishReason().name();
    return new Generation(
        message(text, result.reasoning(), result.toolCalls()),
        ChatGenerationMetadata.builder().finishReason(reason).build());
  }

  /** Each call gets the response's id and its own number. */
  private AssistantMessage message(String text, String reasoning, List<ToolCall> calls) {
    List<AssistantMessage.ToolCall> numbered = new ArrayList<>();
    for (ToolCall call : calls) {
      numbered.add(
          new AssistantMessage.ToolCall(
              id + "-" + numbered.size(), "function", call.name(), call.arguments()));
    }
    Map<String, Object> properties = reasoning.isEmpty() ? Map.of() : Map.of(REASONING, reasoning);
    return AssistantMessage.builder()
        .content(text)
        .properties(properties)
        .toolCalls(numbered)
        .build();
  }

  private static DefaultUsage usage(List<Result> results) {
    int generated = results.stream().mapToInt(result -> result.outputIds().length).sum();
    return new DefaultUsage(results.get(0).inputIds().length, generated);
  }
}
