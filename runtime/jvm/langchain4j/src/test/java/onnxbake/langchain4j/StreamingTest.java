package onnxbake.langchain4j;

import static onnxbake.langchain4j.Bundles.SAMPLING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.response.ChatModelStreamingEvent;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.CompleteResponse;
import dev.langchain4j.model.output.FinishReason;
import dev.langchain4j.service.AiServices;
import dev.langchain4j.service.SystemMessage;
import dev.langchain4j.service.TokenStream;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Flow;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.IncompleteAnswerException;
import onnxbake.InputException;
import onnxbake.Message;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class StreamingTest {
  private static final GenerateOptions PIECEWISE = SAMPLING.withChunkTokens(1);

  private final Bundle bundle = Bundles.chat();
  private final List<Object> heard = new ArrayList<>();

  interface Assistant {
    @SystemMessage("Be brief.")
    TokenStream answer(String text);
  }

  @Test
  void anAiServiceGetsTheBundlesPiecesOnAnotherThread() throws Exception {
    var done = new CompletableFuture<ChatResponse>();
    Thread caller = Thread.currentThread();
    answer(OnnxbakeStreamingChatModel.builder(bundle).defaultOptions(PIECEWISE).build())
        .onPartialResponse(piece -> heard.add(Thread.currentThread() == caller ? caller : piece))
        .onCompleteResponse(done::complete)
        .onError(done::completeExceptionally)
        .start();
    ChatResponse response = done.get();
    var messages = List.of(Message.system("Be brief."), Message.user("Hi"));
    List<String> pieces = bundle.stream(messages, PIECEWISE).toList();
    assertThat(heard).hasSizeGreaterThan(1).isEqualTo(pieces);
    assertThat(response.aiMessage().text()).isEqualTo(String.join("", pieces));
    assertThat(response.finishReason()).isEqualTo(FinishReason.LENGTH);
    assertThat(response.tokenUsage().outputTokenCount()).isEqualTo(12);
  }

  @Test
  void afterACancellationTheHandlerHearsNothing() {
    answer(model(PIECEWISE, Runnable::run))
        .onPartialResponseWithContext(
            (piece, context) -> {
              heard.add(piece);
              context.streamingHandle().cancel();
            })
        .onCompleteResponse(heard::add)
        .onError(heard::add)
        .start();
    assertThat(heard).hasSize(1);
  }

  @Test
  void whatAHandlerThrowsGoesToOnErrorAndDoesNotEndTheAnswer() {
    var thrown = new IllegalStateException("the handler failed");
    answer(model(PIECEWISE, Runnable::run))
        .onPartialResponse(
            piece -> {
              throw thrown;
            })
        .onCompleteResponse(heard::add)
        .onError(heard::add)
        .start();
    assertThat(heard).startsWith(thrown, thrown).last().isInstanceOf(ChatResponse.class);
  }

  @Test
  void aBadValueGoesToOnError() {
    answer(model(PIECEWISE.withTopP(1.5), Runnable::run))
        .onPartialResponse(heard::add)
        .onError(heard::add)
        .start();
    assertThat(heard).singleElement().isInstanceOf(InputException.class);
  }

  @Test
  void aChoiceThatTheLimitCutsGoesToOnErrorAfterItsPieces() {
    var cut = new GenerateOptions().withChoices("shipping and handling").withMaxNewTokens(2);
    answer(model(cut, Runnable::run))
        .onPartialResponse(heard::add)
        .onCompleteResponse(heard::add)
        .onError(heard::add)
        .start();
    assertThat(heard).first().isInstanceOf(String.class);
    assertThat(heard).last().isInstanceOf(IncompleteAnswerException.class);
  }

  @Test
  void aPublisherGivesThePiecesAndThenTheWhole() throws Exception {
    subscribe(model(PIECEWISE, Threads.SHARED).chat(hi().build()), Integer.MAX_VALUE).get();
    assertThat(heard).hasSize((int) bundle.stream("Hi", PIECEWISE).count() + 1);
    ChatResponse whole = ((CompleteResponse) heard.get(heard.size() - 1)).chatResponse();
    assertThat(whole.aiMessage().text()).isEqualTo(bundle.generate("Hi", SAMPLING));

    var refused = model(PIECEWISE, Threads.SHARED).chat(hi().presencePenalty(1.0).build());
    assertThatThrownBy(subscribe(refused, 1)::get).hasMessageContaining("presencePenalty");
  }

  /** The executor is the subscribing thread, so this returns only when the model has stopped. */
  @Test
  void cancellingASubscriptionStopsTheModel() throws Exception {
    var endless = PIECEWISE.withMinNewTokens(400).withMaxNewTokens(400);
    subscribe(model(endless, Runnable::run).chat(hi().build()), 2).get();
    assertThat(heard).hasSize(2);
  }

  @Test
  void aBundleThatCannotStreamIsRefused() {
    assertThatThrownBy(
            OnnxbakeStreamingChatModel.builder(Bundles.tiny("messages-only.onnx"))::build)
        .hasMessageContaining("--with stream");
  }

  /** Asks for one event at a time, and cancels after {@code most}. */
  private CompletableFuture<Void> subscribe(
      Flow.Publisher<ChatModelStreamingEvent> events, int most) {
    var done = new CompletableFuture<Void>();
    events.subscribe(
        new Flow.Subscriber<>() {
          private Flow.Subscription subscription;

          @Override
          public void onSubscribe(Flow.Subscription given) {
            subscription = given;
            subscription.request(1);
          }

          @Override
          public void onNext(ChatModelStreamingEvent event) {
            heard.add(event);
            if (heard.size() < most) {
              subscription.request(1);
            } else {
              subscription.cancel();
              done.complete(null);
            }
          }

          @Override
          public void onError(Throwable error) {
            done.completeExceptionally(error);
          }

          @Override
          public void onComplete() {
            done.complete(null);
          }
        });
    return done;
  }

  private StreamingChatModel model(GenerateOptions options, Executor executor) {
    return OnnxbakeStreamingChatModel.builder(bundle)
        .defaultOptions(options)
        .executor(executor)
        .build();
  }

  private static TokenStream answer(StreamingChatModel model) {
    return AiServices.create(Assistant.class, model).answer("Hi");
  }

  private static ChatRequest.Builder hi() {
    return ChatRequest.builder().messages(UserMessage.from("Hi"));
  }
}
