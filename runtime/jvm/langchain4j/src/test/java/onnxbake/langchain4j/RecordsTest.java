package onnxbake.langchain4j;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.internal.Json;
import dev.langchain4j.model.chat.Capability;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ResponseFormat;
import dev.langchain4j.model.chat.request.ResponseFormatType;
import dev.langchain4j.model.chat.request.json.JsonRawSchema;
import dev.langchain4j.model.chat.request.json.JsonSchema;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.service.AiServices;
import dev.langchain4j.service.output.ServiceOutputParser;
import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.logging.Logger;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.Grammar;
import onnxbake.JsonLimits;
import onnxbake.Walk;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The tiny model knows nothing, so only the grammar can make its answers convert. */
@Timeout(300)
class RecordsTest {
  private static final Bundle LONG = Bundles.at("../../java/target/fixtures/long-chat.onnx");
  private static final ServiceOutputParser PARSER = new ServiceOutputParser();

  enum Category {
    BILLING,
    BUG
  }

  record Triage(Category category, boolean urgent, UUID id) {}

  interface Desk {
    Triage triage(String ticket);

    Category category(String ticket);

    boolean isUrgent(String ticket);
  }

  record Times(LocalDate date, LocalTime time, LocalDateTime both) {}

  record Numbers(
      long whole, Long boxed, float small, double large, BigDecimal exact, BigInteger big) {}

  record Several(String[] array, List<Triage> list, Set<Category> set, Map<String, Object> map) {}

  record Node(String name, Node next, List<Node> children) {}

  sealed interface Shape {}

  record Circle(double radius) implements Shape {}

  record Group(List<Shape> shapes) implements Shape {}

  record Partial(@JsonProperty(required = true) boolean a, Boolean b) {}

  /** Whatever the grammar allows for these results must convert. */
  interface Convertible {
    Triage triage();

    Times times();

    Numbers numbers();

    Several several();

    Node node();

    Shape shape();

    List<Node> nodes();

    List<Shape> shapes();

    List<String> strings();

    Set<Category> categories();

    Category category();

    boolean flag();

    long whole();

    double number();

    BigDecimal exact();
  }

  /** The schema does not tell these from a long and a String, so only fitting values convert. */
  record Narrow(int whole, short small, byte tiny, char letter) {}

  record WithInstant(Instant value) {}

  record WithDuration(Duration value) {}

  record WithOptional(Optional<String> value) {}

  static List<Method> convertible() {
    return List.of(Convertible.class.getMethods());
  }

  @ParameterizedTest
  @MethodSource("convertible")
  void everyTextOfTheGrammarConverts(Method method) {
    Type type = method.getGenericReturnType();
    for (String text : Walk.texts(grammar(type), 200)) {
      assertThat(PARSER.parseText(type, text)).as(text).isNotNull();
    }
  }

  @Test
  void narrowTypesConvertWhenTheValuesFit() {
    String text = "{\"whole\":7,\"small\":-7,\"tiny\":7,\"letter\":\"a\"}";
    assertThat(Walk.accepts(grammar(Narrow.class), text)).isTrue();
    assertThat(PARSER.parseText(Narrow.class, text))
        .isEqualTo(new Narrow(7, (short) -7, (byte) 7, 'a'));
  }

  /** The docs say that LangChain4j cannot read these from any model. This notices when it can. */
  @Test
  void langChain4jCannotReadItsOwnSchemaOfSomeTypes() {
    for (Type type : List.of(WithInstant.class, WithDuration.class, WithOptional.class)) {
      String text = Walk.texts(grammar(type), 1).get(0);
      assertThatThrownBy(() -> PARSER.parseText(type, text))
          .hasStackTraceContaining("not supported");
    }
  }

  @Test
  void everyFieldIsWrittenUnlessTheClassSaysWhichAreRequired() {
    assertThat(Walk.accepts(grammar(Triage.class), "{\"category\":\"BUG\"}")).isFalse();
    assertThat(Walk.accepts(grammar(Partial.class), "{\"a\":true}")).isTrue();
    assertThat(Walk.accepts(grammar(Partial.class), "{\"b\":true}")).isFalse();
  }

  @Test
  void eachMethodOfAServiceGetsItsOwnType() {
    Desk desk = AiServices.create(Desk.class, OnnxbakeChatModel.builder(LONG).build());
    assertThat(desk.triage("Hi")).hasNoNullFieldsOrProperties();
    assertThat(desk.category("Hi")).isNotNull();
    assertThat(desk.isUrgent("Hi")).isIn(true, false);
  }

  @Test
  void theModelIsToldTheSchemaInACallAndInAStream() throws Exception {
    String schema = "{\"enum\":[\"yes\",\"no\"]}";
    var request = request(raw(schema.replace(",", ",\n  ")));
    var options = new GenerateOptions().withGrammar(Grammar.fromJsonSchema(schema));
    var own = LONG.run("Hi\n\nAnswer with JSON that fits this schema:\n" + schema, options).get(0);
    var streamed = new CompletableFuture<ChatResponse>();
    OnnxbakeStreamingChatModel.builder(LONG)
        .build()
        .chat(
            request,
            new StreamingChatResponseHandler() {
              @Override
              public void onCompleteResponse(ChatResponse response) {
                streamed.complete(response);
              }

              @Override
              public void onError(Throwable error) {
                streamed.completeExceptionally(error);
              }
            });
    for (var response :
        List.of(OnnxbakeChatModel.builder(LONG).build().chat(request), streamed.get())) {
      assertThat(response.aiMessage().text()).isEqualTo(own.output());
      assertThat(response.tokenUsage().inputTokenCount()).isEqualTo(own.inputIds().length);
    }
  }

  @Test
  void aStringThatGoesOnIsEndedAtItsLimitWithAWarning() {
    var limits = new JsonLimits().withMaxLength(2).withMaxItems(1).withMaxDepth(1);
    var model = OnnxbakeChatModel.builder(LONG).jsonLimits(limits).build();
    List<String> warnings = new ArrayList<>();
    Logger log = Logger.getLogger("onnxbake");
    log.setFilter(it -> !warnings.add(it.getMessage()));
    try {
      String text = model.chat(request(raw("{\"minLength\":2}"))).aiMessage().text();
      assertThat(Json.fromJson(text, String.class).codePoints()).hasSize(2);
    } finally {
      log.setFilter(null);
    }
    assertThat(warnings).singleElement().asString().contains("JsonLimits");
    String object = model.chat(request(ResponseFormat.JSON)).aiMessage().text();
    assertThat(Json.fromJson(object, Map.class).size()).isLessThan(2);
  }

  @Test
  void aDefaultOfChoicesIsKeptAndTheServiceSendsNoSchema() {
    var choosing = new GenerateOptions().withChoices("BUG");
    var model = OnnxbakeChatModel.builder(LONG).defaultOptions(choosing).build();
    assertThat(model.supportedCapabilities()).isEmpty();
    assertThat(AiServices.create(Desk.class, model).category("Hi")).isEqualTo(Category.BUG);
    assertThat(OnnxbakeStreamingChatModel.builder(LONG).build().supportedCapabilities())
        .containsExactly(Capability.RESPONSE_FORMAT_JSON_SCHEMA);
  }

  @Test
  void aMissingFeatureOrKeywordIsNamed() {
    var plain = OnnxbakeChatModel.builder(Bundles.tiny("messages-only.onnx")).build();
    assertThatThrownBy(() -> AiServices.create(Desk.class, plain).triage("Hi"))
        .hasMessageContaining("--with grammar");
    var request = request(raw("{\"pattern\":\"a\"}"));
    assertThatThrownBy(() -> OnnxbakeChatModel.builder(LONG).build().chat(request))
        .hasMessageContainingAll("pattern", "`onnxbake grammar`");
  }

  private static Grammar grammar(Type type) {
    String schema = Schemas.enforced(format(PARSER.jsonSchema(type).orElseThrow()));
    return Grammar.fromJsonSchema(schema, new JsonLimits().withMaxLength(5).withMaxItems(3));
  }

  private static ResponseFormat raw(String schema) {
    return format(JsonSchema.builder().name("own").rootElement(JsonRawSchema.from(schema)).build());
  }

  private static ResponseFormat format(JsonSchema schema) {
    return ResponseFormat.builder().type(ResponseFormatType.JSON).jsonSchema(schema).build();
  }

  private static ChatRequest request(ResponseFormat format) {
    return ChatRequest.builder().messages(UserMessage.from("Hi")).responseFormat(format).build();
  }
}
