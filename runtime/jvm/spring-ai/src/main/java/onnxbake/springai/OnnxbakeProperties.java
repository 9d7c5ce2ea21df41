package onnxbake.springai;

import static onnxbake.springai.Parameters.ifSet;

import java.util.List;
import java.util.Objects;
import onnxbake.Bundle;
import onnxbake.EncoderOptions;
import onnxbake.GenerateOptions;
import onnxbake.JsonLimits;
import onnxbake.OpenOptions;
import onnxbake.TranscribeOptions;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.unit.DataSize;

/**
 * The properties under {@code spring.ai.onnxbake}. One that is not set keeps its baked default, and
 * one that does not exist stops the application.
 *
 * @param chat the chat model, which exists if it has a bundle
 * @param embedding the embedding model, which exists if it has a bundle
 * @param rerank the reranker, which exists if it has a bundle
 * @param transcription the transcription model, which exists if it has a bundle
 */
@ConfigurationProperties(prefix = "spring.ai.onnxbake", ignoreUnknownFields = false)
public record OnnxbakeProperties(
    @DefaultValue Chat chat,
    @DefaultValue Embedding embedding,
    @DefaultValue Rerank rerank,
    @DefaultValue Transcription transcription) {
  /**
   * The chat model.
   *
   * @param bundle The bundle's path, or classpath: and its name.
   * @param threads Cores that a call may use. By default, all.
   * @param weights Where the weights are kept.
   * @param batching Most texts that concurrent calls are gathered to. By default, none are.
   * @param checksum Whether opening compares the file's checksum. By default, it does.
   * @param telemetry Whether ONNX Runtime may keep its telemetry on. By default, it may not.
   * @param maxTokens Most tokens to generate.
   * @param temperature Divides the logits. 0 means no sampling.
   * @param topP Sample among the likeliest tokens with this mass.
   * @param topK Sample among this many tokens.
   * @param stopSequences The answer ends before the first of these.
   * @param minP Drop tokens below this share of the likeliest.
   * @param repetitionPenalty Above 1, discourages repeats.
   * @param numBeams Beams to search with.
   * @param seed Makes sampling repeatable.
   * @param maxInputLength Most tokens to read. The oldest turns are dropped to fit.
   * @param jsonMaxLength Most characters in a string of an entity. By default, 2,000.
   * @param jsonMaxItems Most items in a list of an entity. By default, 50.
   * @param jsonMaxDepth Most levels of a recursive entity. By default, 4.
   * @param promptCacheSize Most memory for the prompts that are reused. With 0, none is. By
   *     default, the size of the bundle, and at least 256MB.
   */
  public record Chat(
      String bundle,
      Integer threads,
      OpenOptions.Weights weights,
      Integer batching,
      Boolean checksum,
      Boolean telemetry,
      Integer maxTokens,
      Double temperature,
      Double topP,
      Integer topK,
      List<String> stopSequences,
      Double minP,
      Double repetitionPenalty,
      Integer numBeams,
      Long seed,
      Integer maxInputLength,
      Integer jsonMaxLength,
      Integer jsonMaxItems,
      Integer jsonMaxDepth,
      DataSize promptCacheSize) {

    Bundle open() {
      OpenOptions options = opening(threads, weights, batching, checksum, telemetry);
      options =
          ifSet(options, promptCacheSize, (it, size) -> it.withPromptCacheBytes(size.toBytes()));
      return OnnxbakeProperties.open(bundle, options);
    }

    /** Returns the model's defaults, which are {@code base} where no property is set. */
    OnnxbakeChatOptions over(GenerateOptions base) {
      GenerateOptions own = ifSet(base, minP, GenerateOptions::withMinP);
      own = ifSet(own, repetitionPenalty, GenerateOptions::withRepetitionPenalty);
      own = ifSet(own, numBeams, GenerateOptions::withNumBeams);
      own = ifSet(own, seed, GenerateOptions::withSeed);
      own = ifSet(own, maxInputLength, GenerateOptions::withMaxInputLength);
      JsonLimits limits = ifSet(new JsonLimits(), jsonMaxLength, JsonLimits::withMaxLength);
      limits = ifSet(limits, jsonMaxItems, JsonLimits::withMaxItems);
      limits = ifSet(limits, jsonMaxDepth, JsonLimits::withMaxDepth);
      return OnnxbakeChatOptions.builder()
          .jsonLimits(limits)
          .generateOptions(own)
          .maxTokens(maxTokens)
          .temperature(temperature)
          .topP(topP)
          .topK(topK)
          .stopSequences(stopSequences)
          .build();
    }
  }

  /**
   * The embedding model.
   *
   * @param bundle The bundle's path, or classpath: and its name.
   * @param threads Cores that a call may use. By default, all.
   * @param weights Where the weights are kept.
   * @param batching Most texts that concurrent calls are gathered to. By default, none are.
   * @param checksum Whether opening compares the file's checksum. By default, it does.
   * @param telemetry Whether ONNX Runtime may keep its telemetry on. By default, it may not.
   * @param queryPrompt Name of the bundle's prompt for a vector store's queries.
   * @param documentPrompt Name of the bundle's prompt for all other texts.
   * @param maxInputLength A longer text is cut to this many tokens.
   */
  public record Embedding(
      String bundle,
      Integer threads,
      OpenOptions.Weights weights,
      Integer batching,
      Boolean checksum,
      Boolean telemetry,
      String queryPrompt,
      String documentPrompt,
      Integer maxInputLength) {

    Bundle open() {
      return OnnxbakeProperties.open(
          bundle, opening(threads, weights, batching, checksum, telemetry));
    }

    EncoderOptions withPrompt(String prompt) {
      EncoderOptions options = ifSet(new EncoderOptions(), prompt, EncoderOptions::withPrompt);
      return ifSet(options, maxInputLength, EncoderOptions::withMaxInputLength);
    }
  }

  /**
   * The reranker.
   *
   * @param bundle The bundle's path, or classpath: and its name.
   * @param threads Cores that a call may use. By default, all.
   * @param weights Where the weights are kept.
   * @param batching Most texts that concurrent calls are gathered to. By default, none are.
   * @param checksum Whether opening compares the file's checksum. By default, it does.
   * @param telemetry Whether ONNX Runtime may keep its telemetry on. By default, it may not.
   * @param topN Most documents to keep. By default, all.
   * @param maxInputLength A query and a document are cut to this many tokens together.
   */
  public record Rerank(
      String bundle,
      Integer threads,
      OpenOptions.Weights weights,
      Integer batching,
      Boolean checksum,
      Boolean telemetry,
      Integer topN,
      Integer maxInputLength) {

    Bundle open() {
      return OnnxbakeProperties.open(
          bundle, opening(threads, weights, batching, checksum, telemetry));
    }

    OnnxbakeReranker reranker(Bundle opened) {
      var options = ifSet(new EncoderOptions(), maxInputLength, EncoderOptions::withMaxInputLength);
      return new OnnxbakeReranker(
          opened, options, Objects.requireNonNullElse(topN, Integer.MAX_VALUE));
    }
  }

  /**
   * The transcription model.
   *
   * @param bundle The bundle's path, or classpath: and its name.
   * @param threads Cores that a call may use. By default, all.
   * @param weights Where the weights are kept.
   * @param checksum Whether opening compares the file's checksum. By default, it does.
   * @param telemetry Whether ONNX Runtime may keep its telemetry on. By default, it may not.
   * @param language The spoken language. By default, it is detected.
   * @param translate Whether to write English, whatever is spoken.
   * @param timestamps Whether to divide a short clip into segments.
   * @param numBeams Beams to search with.
   */
  public record Transcription(
      String bundle,
      Integer threads,
      OpenOptions.Weights weights,
      Boolean checksum,
      Boolean telemetry,
      String language,
      Boolean translate,
      Boolean timestamps,
      Integer numBeams) {

    Bundle open() {
      return OnnxbakeProperties.open(bundle, opening(threads, weights, null, checksum, telemetry));
    }

    TranscribeOptions options() {
      var options = ifSet(new TranscribeOptions(), language, TranscribeOptions::withLanguage);
      options = ifSet(options, translate, TranscribeOptions::withTranslate);
      options = ifSet(options, timestamps, TranscribeOptions::withTimestamps);
      return options.withSearch(
          ifSet(new GenerateOptions(), numBeams, GenerateOptions::withNumBeams));
    }
  }

  private static OpenOptions opening(
      Integer threads,
      OpenOptions.Weights weights,
      Integer batching,
      Boolean checksum,
      Boolean telemetry) {
    OpenOptions options = ifSet(new OpenOptions(), threads, OpenOptions::withThreads);
    options = ifSet(options, weights, OpenOptions::withWeights);
    options = ifSet(options, batching, OpenOptions::withBatching);
    options = ifSet(options, checksum, OpenOptions::withChecksum);
    return ifSet(options, telemetry, OpenOptions::withTelemetry);
  }

  private static Bundle open(String location, OpenOptions options) {
    return location.startsWith("classpath:")
        ? Bundle.openResource(location.substring("classpath:".length()), options)
        : Bundle.open(location.replaceFirst("^file:", ""), options);
  }
}
