package onnxbake.springai;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationHandler;
import io.micrometer.observation.ObservationRegistry;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.LinkedBlockingQueue;
import onnxbake.Bundle;
import onnxbake.EncoderOptions;
import onnxbake.GenerateOptions;
import onnxbake.JsonLimits;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.ai.chat.model.ChatModel;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.ai.rag.Query;
import org.springframework.ai.rag.postretrieval.document.DocumentPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

@Timeout(120)
class PropertiesTest {
  private final ApplicationContextRunner application =
      new ApplicationContextRunner()
          .withConfiguration(AutoConfigurations.of(OnnxbakeAutoConfiguration.class));

  @Test
  void theChatModelHasItsPropertiesOverABeanOfOptionsAndIsObserved() {
    var ended = new LinkedBlockingQueue<String>();
    var options =
        Tiny.SAMPLING
            .withSeed(5)
            .withMaxNewTokens(9)
            .withTemperature(2)
            .withTopK(9)
            .withTopP(0.9)
            .withMinP(0.1)
            .withRepetitionPenalty(3)
            .withMaxInputLength(60)
            .withStop("§", "¶");
    String text = "The bus was late. ".repeat(20);
    with(
            "chat.",
            "bundle=" + Tiny.path("chat-int8.onnx"),
            "threads=1",
            "batching=4",
            "weights=in-place",
            "seed=5",
            "max-tokens=9",
            "temperature=2",
            "top-k=9",
            "top-p=0.9",
            "min-p=0.1",
            "num-beams=1",
            "json-max-length=7",
            "json-max-items=8",
            "json-max-depth=9",
            "prompt-cache-size=0",
            "repetition-penalty=3",
            "max-input-length=60",
            "stop-sequences=§,¶")
        .withBean(GenerateOptions.class, () -> Tiny.SAMPLING)
        .withBean(ObservationRegistry.class, () -> reportingTo(ended))
        .run(
            context -> {
              ChatModel model = context.getBean(ChatModel.class);
              Bundle bundle = context.getBean("onnxbakeChatBundle", Bundle.class);
              assertThat(bundle.reusesPrompts()).isFalse();
              String expected = bundle.generate(text, options);
              assertThat(model.call(text)).isEqualTo(expected);
              assertThat(String.join("", model.stream(text).toIterable())).isEqualTo(expected);
              assertThat(List.of(ended.take(), ended.take()))
                  .containsOnly("chat " + bundle.model());
              assertThat(((OnnxbakeChatOptions) model.getOptions()).getJsonLimits())
                  .isEqualTo(new JsonLimits().withMaxLength(7).withMaxItems(8).withMaxDepth(9));
              assertThat(context).doesNotHaveBean(EmbeddingModel.class);
              context.close();
              assertThatThrownBy(() -> model.call(text)).hasMessageContaining("closed");
            });
  }

  @Test
  void theEmbeddingModelComesFromTheClasspathWithItsPrompts() throws Exception {
    try (var cases =
        new URLClassLoader(
            new URL[] {Path.of(Tiny.path("")).toUri().toURL()}, getClass().getClassLoader())) {
      with("embedding.", "bundle=classpath:embed.onnx", "query-prompt=passage", "document-prompt=")
          .withClassLoader(cases)
          .run(
              context -> {
                EmbeddingModel model = context.getBean(EmbeddingModel.class);
                assertThat(model.embed("a")).isEqualTo(embedded("passage"));
                assertThat(model.embed(new Document("a"))).isEqualTo(embedded(""));
              });
    }
  }

  @Test
  void theRerankerKeepsTheBestDocumentsWithTheirScores() {
    var texts = List.of("a", "the café", "Who is it?");
    var documents = texts.stream().map(it -> new Document(it, Map.of("own", it))).toList();
    with("rerank.", "bundle=" + Tiny.path("rerank-int8.onnx"), "top-n=2", "max-input-length=7")
        .run(
            context -> {
              var options = new EncoderOptions().withMaxInputLength(7);
              Bundle bundle = context.getBean("onnxbakeRerankBundle", Bundle.class);
              float[] scores = bundle.rerank("Who?", texts, options);
              var reranker = context.getBean(DocumentPostProcessor.class);
              List<Document> best = reranker.process(new Query("Who?"), documents);
              for (Document each : best) {
                float score = scores[texts.indexOf(each.getMetadata().get("own"))];
                assertThat(each.getScore()).isEqualTo(score);
              }
              Arrays.sort(scores);
              assertThat(best)
                  .extracting(it -> it.getScore().floatValue())
                  .containsExactly(scores[2], scores[1]);
              assertThat(reranker.process(new Query("Who?"), List.of())).isEmpty();
            });
    with("rerank.", "bundle=" + Tiny.path("embed.onnx"))
        .run(context -> assertThat(context).getFailure().hasMessageContaining("--task rerank"));
  }

  @Test
  void aBundleThatDiffersFromItsChecksumOpensOnlyIfThatIsSkipped(@TempDir Path folder)
      throws IOException {
    String bytes = Files.readString(Path.of(Tiny.path("embed.onnx")), ISO_8859_1);
    String changed = bytes.replaceFirst("crc32=\\w{8}", "crc32=00000000");
    String bundle = "bundle=" + Files.writeString(folder.resolve("a.onnx"), changed, ISO_8859_1);
    with("embedding.", bundle)
        .run(context -> assertThat(context).getFailure().hasMessageContaining("is damaged"));
    with("embedding.", bundle, "checksum=false", "telemetry=false")
        .run(context -> assertThat(context).hasSingleBean(EmbeddingModel.class));
  }

  @Test
  void withoutABundleOrForAnotherProviderThereIsNoModel() {
    application.run(context -> assertThat(context).doesNotHaveBean(ChatModel.class));
    with("chat.", "bundle=none.onnx")
        .withPropertyValues("spring.ai.model.chat=ollama")
        .run(context -> assertThat(context).doesNotHaveBean(ChatModel.class));
  }

  @Test
  void aMisspelledPropertyOrAMissingFileStopsTheApplication() {
    with("chat.", "temprature=1")
        .run(
            context ->
                assertThat(context).getFailure().rootCause().hasMessageContaining("temprature"));
    with("embedding.", "bundle=" + Tiny.path("embed.onnx"), "query-prompt=qurey")
        .run(context -> assertThat(context).getFailure().hasMessageContaining("prompt must be"));
    with("chat.", "bundle=none.onnx")
        .run(
            context ->
                assertThat(context).getFailure().hasMessageContaining("none.onnx is not a file"));
  }

  private ApplicationContextRunner with(String model, String... properties) {
    var named = List.of(properties).stream().map(it -> "spring.ai.onnxbake." + model + it);
    return application.withPropertyValues(named.toArray(String[]::new));
  }

  private static float[] embedded(String prompt) {
    return Tiny.EMBEDDER.embed("a", new EncoderOptions().withPrompt(prompt));
  }

  private static ObservationRegistry reportingTo(LinkedBlockingQueue<String> ended) {
    var registry = ObservationRegistry.create();
    registry
        .observationConfig()
        .observationHandler(
            new ObservationHandler<>() {
              @Override
              public boolean supportsContext(Observation.Context context) {
                return true;
              }

              @Override
              public void onStop(Observation.Context context) {
                ended.add(context.getContextualName());
              }
            });
    return registry;
  }
}
