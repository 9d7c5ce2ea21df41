package onnxbake.langchain4j;

import static dev.langchain4j.internal.Utils.isNullOrEmpty;

import dev.langchain4j.agent.tool.ToolExecutionRequest;
import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.output.FinishReason;
import dev.langchain4j.model.output.TokenUsage;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.logging.Logger;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.JsonAnswer;
import onnxbake.Message;
import onnxbake.Pieces;
import onnxbake.Result;
import onnxbake.ToolCall;

/** One request, in a bundle's terms. {@code json} is null unless it asks for JSON. */
record ChatCall(
    Bundle bundle,
    List<Message> messages,
    GenerateOptions options,
    JsonAnswer json,
    boolean hasTools) {
  /** Ids count on from a random one, since drawing each would be most of the adapter's time. */
  private static final UUID FIRST_ID = UUID.randomUUID();

  private static final AtomicLong LOW_BITS = new AtomicLong(FIRST_ID.getLeastSignificantBits());

  /** Converts a request, and refuses what no bundle can do. */
  static ChatCall of(ChatModelBuilder.Settings settings, ChatRequest request) {
    Bundle bundle = settings.bundle();
    Needs.modelName(bundle, request.modelName());
    GenerateOptions options = Parameters.over(settings.options(), request.parameters());
    options = Tools.offered(bundle, options, request.parameters());
    List<Message> messages = Messages.of(request.messages());
    JsonAnswer json = Parameters.json(bundle, request.parameters(), settings.limits());
    if (json != null) {
      messages = JsonAnswer.withSchema(messages, Schemas.told(request.responseFormat()));
      options = options.withGrammar(json.grammar());
    }
    return new ChatCall(
        bundle, messages, options, json, !isNullOrEmpty(request.toolSpecifications()));
  }

  ChatResponse answer() {
    List<Result> results =
        isPlainText()
            ? bundle.run(messages.get(0).content(), options)
            : bundle.runChat(messages, options);
    if (results.size() > 1) {
      throw Needs.unsupported("several answers in LangChain4j", "set num_return_sequences to 1");
    }
    bundle.checkComplete(results, options);
    Result result = results.get(0);
    if (result.truncated()) {
      Logger.getLogger("onnxbake")
          .warning("the model read only a part of the messages: raise max_input_length");
    }
    return response(result);
  }

  Pieces pieces() {
    return isPlainText()
        ? bundle.pieces(messages.get(0).content(), options)
        : bundle.pieces(messages, options);
  }

  ChatResponse response(Result result) {
    if (json != null) {
      json.warnIfCut(result);
    }
    String id = new UUID(FIRST_ID.getMostSignificantBits(), LOW_BITS.getAndIncrement()).toString();
    return ChatResponse.builder()
        .id(id)
        .modelName(bundle.model())
        .aiMessage(message(result, id))
        .finishReason(
            switch (result.finishReason()) {
              case LENGTH -> FinishReason.LENGTH;
              case TOOL_CALLS -> FinishReason.TOOL_EXECUTION;
              default -> FinishReason.STOP;
            })
        .tokenUsage(new TokenUsage(result.inputIds().length, result.outputIds().length))
        .build();
  }

  /** Each call gets the response's id and its own number. */
  private static AiMessage message(Result result, String id) {
    List<ToolExecutionRequest> requests = new ArrayList<>();
    for (ToolCall call : result.toolCalls()) {
      requests.add(
          ToolExecutionRequest.builder()
              .id(id + "-" + requests.size())
              .name(call.name())
              .arguments(call.arguments())
              .build());
    }
    return AiMessage.builder()
        .text(result.output().isEmpty() && !requests.isEmpty() ? null : result.output())
        .thinking(result.reasoning().isEmpty() ? null : result.reasoning())
        .toolExecutionRequests(requests)
        .build();
  }

  /** A user's only message needs no {@code --with messages}, and can be gathered into a batch. */
  private boolean isPlainText() {
    return !hasTools && messages.size() == 1 && messages.get(0).role() == Message.Role.USER;
  }
}
