package onnxbake.langchain4j;

import dev.langchain4j.data.embedding.Embedding;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.listener.EmbeddingModelListener;
import dev.langchain4j.model.embedding.request.EmbeddingInput;
import dev.langchain4j.model.embedding.request.EmbeddingInputType;
import dev.langchain4j.model.embedding.request.EmbeddingParameter;
import dev.langchain4j.model.embedding.request.EmbeddingRequest;
import dev.langchain4j.model.embedding.request.EmbeddingRequestParameters;
import dev.langchain4j.model.embedding.response.EmbeddingResponse;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import onnxbake.Bundle;
import onnxbake.EncoderOptions;

/**
 * Embeds with a bundle of the task {@code embed}. A request's input type picks the bundle's prompt
 * {@code query} or {@code document}. The bundle counts no tokens, so a response has no usage.
 */
public final class OnnxbakeEmbeddingModel implements EmbeddingModel {
  private final Bundle bundle;
  private final EncoderOptions options;
  private final List<EmbeddingModelListener> listeners;

  public OnnxbakeEmbeddingModel(Bundle bundle) {
    this(bundle, new EncoderOptions());
  }

  /** {@code options} apply to every call. Their prompt is used if a request has no input type. */
  public OnnxbakeEmbeddingModel(
      Bundle bundle, EncoderOptions options, EmbeddingModelListener... listeners) {
    this.bundle = Needs.task(bundle, "embed");
    this.options = Objects.requireNonNull(options, "options");
    this.listeners = List.of(listeners);
  }

  @Override
  public EmbeddingResponse doEmbed(EmbeddingRequest request) {
    Needs.modelName(bundle, request.modelName());
    List<String> texts = request.inputs().stream().map(EmbeddingInput::text).toList();
    List<float[]> vectors = bundle.embed(texts, optionsFor(request.inputType()));
    return EmbeddingResponse.builder()
        .embeddings(vectors.stream().map(Embedding::from).toList())
        .modelName(bundle.model())
        .build();
  }

  @Override
  public CompletableFuture<EmbeddingResponse> doEmbedAsync(EmbeddingRequest request) {
    return CompletableFuture.supplyAsync(() -> doEmbed(request), Threads.SHARED);
  }

  /** LangChain4j refuses the others by name. */
  @Override
  public Set<EmbeddingParameter<?>> supportedParameters() {
    return Set.of(EmbeddingRequestParameters.INPUT_TYPE, EmbeddingRequestParameters.MODEL_NAME);
  }

  @Override
  public int dimension() {
    return bundle.dimensions();
  }

  @Override
  public String modelName() {
    return bundle.model();
  }

  @Override
  public List<EmbeddingModelListener> listeners() {
    return listeners;
  }

  private EncoderOptions optionsFor(EmbeddingInputType type) {
    if (type == null) {
      return options;
    }
    return switch (type) {
      case QUERY -> options.withPrompt("query");
      case DOCUMENT -> options.withPrompt("document");
    };
  }
}
