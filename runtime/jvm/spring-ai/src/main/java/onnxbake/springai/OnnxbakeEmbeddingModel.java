package onnxbake.springai;

import static org.springframework.ai.embedding.observation.EmbeddingModelObservationDocumentation.EMBEDDING_MODEL_OPERATION;

import io.micrometer.observation.ObservationRegistry;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import onnxbake.Bundle;
import onnxbake.EncoderOptions;
import org.springframework.ai.chat.metadata.EmptyUsage;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.Embedding;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.ai.embedding.EmbeddingOptions;
import org.springframework.ai.embedding.EmbeddingRequest;
import org.springframework.ai.embedding.EmbeddingResponse;
import org.springframework.ai.embedding.EmbeddingResponseMetadata;
import org.springframework.ai.embedding.observation.DefaultEmbeddingModelObservationConvention;
import org.springframework.ai.embedding.observation.EmbeddingModelObservationContext;

/**
 * Embeds with a bundle of the task {@code embed}. The bundle counts no tokens, so the usage of a
 * response is empty.
 *
 * <p>Spring AI does not say whether a text is a query, but its vector stores embed theirs with
 * {@link #embed(String)}. So that method can have options of its own, such as another prompt.
 */
public final class OnnxbakeEmbeddingModel implements EmbeddingModel {
  private final Bundle bundle;
  private final EncoderOptions forQueries;
  private final EncoderOptions forDocuments;
  private final ObservationRegistry observations;

  public OnnxbakeEmbeddingModel(Bundle bundle) {
    this(bundle, new EncoderOptions(), new EncoderOptions(), ObservationRegistry.NOOP);
  }

  /** {@code forQueries} apply to {@link #embed(String)}, and {@code forDocuments} to the rest. */
  public OnnxbakeEmbeddingModel(
      Bundle bundle,
      EncoderOptions forQueries,
      EncoderOptions forDocuments,
      ObservationRegistry observations) {
    Refusals.checkTask(bundle, "embed");
    this.bundle = bundle;
    this.forQueries = Objects.requireNonNull(forQueries, "forQueries");
    this.forDocuments = Objects.requireNonNull(forDocuments, "forDocuments");
    this.observations = Objects.requireNonNull(observations, "observations");
    for (EncoderOptions options : List.of(forQueries, forDocuments)) {
      bundle.embed(List.of(), options); // This checks them, so that a wrong prompt fails at once.
    }
  }

  @Override
  public EmbeddingResponse call(EmbeddingRequest request) {
    return observed(request, forDocuments);
  }

  @Override
  public float[] embed(String query) {
    return embedOne(query, forQueries);
  }

  @Override
  public float[] embed(Document document) {
    return embedOne(getEmbeddingContent(document), forDocuments);
  }

  @Override
  public String getEmbeddingContent(Document document) {
    if (!document.isText()) {
      throw Refusals.unsupported("media", "give only documents of text");
    }
    return document.getText();
  }

  @Override
  public int dimensions() {
    return bundle.dimensions();
  }

  private float[] embedOne(String text, EncoderOptions options) {
    var named = EmbeddingOptions.builder().model(bundle.model()).build();
    return observed(new EmbeddingRequest(List.of(text), named), options).getResult().getOutput();
  }

  private EmbeddingResponse observed(EmbeddingRequest request, EncoderOptions options) {
    var context =
        EmbeddingModelObservationContext.builder()
            .embeddingRequest(request)
            .provider("onnxbake")
            .build();
    return EMBEDDING_MODEL_OPERATION
        .observation(
            null, new DefaultEmbeddingModelObservationConvention(), () -> context, observations)
        .observe(
            () -> {
              EmbeddingResponse response = respond(request, options);
              context.setResponse(response);
              return response;
            });
  }

  private EmbeddingResponse respond(EmbeddingRequest request, EncoderOptions options) {
    if (request.getOptions() != null) {
      check(request.getOptions());
    }
    List<float[]> vectors = bundle.embed(request.getInstructions(), options);
    return new EmbeddingResponse(
        IntStream.range(0, vectors.size())
            .mapToObj(at -> new Embedding(vectors.get(at), at))
            .toList(),
        new EmbeddingResponseMetadata(bundle.model(), new EmptyUsage()));
  }

  private void check(EmbeddingOptions given) {
    Refusals.checkModel(bundle, given.getModel());
    Integer wanted = given.getDimensions();
    if (wanted != null && wanted != dimensions()) {
      throw Refusals.unsupported(
          "other dimensions than the bundle's " + dimensions(), "bake with --dimensions " + wanted);
    }
  }
}
