package onnxbake.springai;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.swagger.v3.oas.annotations.media.ArraySchema;
import io.swagger.v3.oas.annotations.media.Schema;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URI;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.Period;
import java.time.ZonedDateTime;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.Grammar;
import onnxbake.JsonLimits;
import onnxbake.Walk;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.ai.chat.client.AdvisorParams;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.converter.BeanOutputConverter;
import org.springframework.ai.converter.MapOutputConverter;

/** The tiny model knows nothing, so only the grammar can make its answers convert. */
@Timeout(300)
class EntityTest {
  private static final Bundle LONG = Bundle.open("../../java/target/fixtures/long-chat.onnx", 1);

  private final ChatClient client = ChatClient.create(new OnnxbakeChatModel(LONG));

  record Triage(DayOfWeek day, boolean urgent, LocalTime time) {}

  record Times(LocalDate date, LocalTime time, Duration duration) {}

  record Moments(Instant instant, OffsetDateTime offset, ZonedDateTime zoned, Date old) {}

  record Numbers(int a, Integer b, long c, float d, double e, BigDecimal f, BigInteger g) {}

  record Names(String text, UUID id, URI address) {}

  record Several(int[] array, List<Triage> list, Set<DayOfWeek> set, Map<String, Object> map) {}

  record Absent(
      Optional<String> text, Optional<Triage> record, @Nullable DayOfWeek day, Object any) {}

  record Node(String name, @Nullable Node next, List<Node> children) {}

  /** Spring AI's schema does not tell these types from others, so the docs have users name them. */
  record Named(
      @Schema(format = "LocalDateTime") LocalDateTime local,
      @Schema(format = "OffsetTime") OffsetTime time,
      @Schema(format = "Period") Period period,
      @Schema(format = "Byte") byte tiny,
      @Schema(format = "Character") char letter,
      @Schema(format = "int16") short small) {}

  record Bounded(
      @Schema(minimum = "1", maximum = "5") int stars,
      @Schema(maxLength = 7) String title,
      @ArraySchema(maxItems = 4) List<Boolean> votes) {}

  record Coded(@Schema(pattern = "[A-Z]{3}") String code) {}

  @ParameterizedTest
  @ValueSource(
      classes = {
        Times.class, Moments.class, Numbers.class, Names.class, Several.class, Absent.class,
        Node.class, Named.class, Bounded.class, Triage[].class, DayOfWeek.class, Boolean.class
      })
  void everyTextOfTheGrammarConverts(Class<?> type) {
    var converter = new BeanOutputConverter<>(type);
    var limits = new JsonLimits().withMaxLength(5).withMaxItems(3);
    Grammar grammar = Grammar.fromJsonSchema(Schemas.enforced(converter.getJsonSchema()), limits);
    for (String text : Walk.texts(grammar, 200)) {
      assertThat(converter.convert(text)).as(text).isInstanceOf(type);
    }
  }

  @Test
  void aPlainEntityNeedsNoAdvisorAndNoOption() {
    assertThat(client.prompt("Hi").call().entity(Triage.class)).hasNoNullFieldsOrProperties();
    assertThat(client.prompt("Hi").system("Be brief.").call().entity(DayOfWeek.class)).isNotNull();
  }

  @Test
  void aModelThatGoesOnIsHeldToTheLimits() {
    var options =
        OnnxbakeChatOptions.builder()
            .jsonLimits(new JsonLimits().withMaxLength(6).withMaxItems(2).withMaxDepth(1));
    String[] texts = client.prompt("Hi").options(options).call().entity(String[].class);
    assertThat(texts).hasSizeLessThan(3).allMatch(it -> it.codePoints().count() <= 6);
    var map = client.prompt("Hi").options(options).call().entity(new MapOutputConverter());
    assertThat(map).hasSizeLessThan(3);
  }

  @Test
  void aNativeEntityWorksToo() {
    var request = client.prompt("Hi").advisors(AdvisorParams.ENABLE_NATIVE_STRUCTURED_OUTPUT);
    assertThat(request.call().entity(Triage.class)).hasNoNullFieldsOrProperties();
  }

  @Test
  void anOutputSchemaIsToldToTheModelAndKeepsItsMeaning() {
    String schema = "{\"type\":\"string\",\"format\":\"time\"}";
    var options = new GenerateOptions().withGrammar(Grammar.fromJsonSchema(schema));
    var own = LONG.run("Hi\n\nAnswer with JSON that fits this schema:\n" + schema, options).get(0);
    var request = client.prompt("Hi").options(OnnxbakeChatOptions.builder().outputSchema(schema));
    var response = request.call().chatResponse();
    assertThat(response.getResult().getOutput().getText()).isEqualTo(own.output());
    assertThat(response.getMetadata().getUsage().getPromptTokens())
        .isEqualTo(own.inputIds().length);
    assertThat(String.join("", request.stream().content().toIterable())).isEqualTo(own.output());
  }

  @Test
  void theCallersOwnGrammarReplacesASchemaThatJavaRefuses() {
    assertThatThrownBy(() -> client.prompt("Hi").call().entity(Coded.class))
        .hasMessageContainingAll("pattern", "`onnxbake grammar`");
    var own = new GenerateOptions().withChoices("{\"code\":\"ABC\"}");
    var request = client.prompt("Hi").options(OnnxbakeChatOptions.builder().generateOptions(own));
    assertThat(request.call().entity(Coded.class)).isEqualTo(new Coded("ABC"));
  }

  @Test
  void aBundleWithNoGrammarNamesTheFlag() {
    try (var bundle = Bundle.open(Tiny.path("messages-only.onnx"), 1)) {
      var request = ChatClient.create(new OnnxbakeChatModel(bundle)).prompt("Hi");
      assertThatThrownBy(() -> request.call().entity(Triage.class))
          .hasMessageContaining("--with grammar");
    }
  }
}
