package onnxbake.langchain4j;

import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.output.Response;
import dev.langchain4j.model.scoring.ScoringModel;
import dev.langchain4j.model.scoring.listener.ScoringModelListener;
import dev.langchain4j.model.scoring.request.ScoringRequest;
import dev.langchain4j.model.scoring.response.ScoringResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import onnxbake.Bundle;
import onnxbake.EncoderOptions;

/**
 * Scores texts against a query, with a bundle of the task {@code rerank}. The checkpoint decides
 * whether a score is a logit or its sigmoid.
 */
public final class OnnxbakeScoringModel implements ScoringModel {
  private final Bundle bundle;
  private final EncoderOptions options;
  private final List<ScoringModelListener> listeners;

  public OnnxbakeScoringModel(Bundle bundle) {
    this(bundle, new EncoderOptions());
  }

  /** {@code options} apply to every call. */
  public OnnxbakeScoringModel(
      Bundle bundle, EncoderOptions options, ScoringModelListener... listeners) {
    this.bundle = Needs.task(bundle, "rerank");
    this.options = Objects.requireNonNull(options, "options");
    this.listeners = List.of(listeners);
  }

  @Override
  public Response<List<Double>> scoreAll(List<TextSegment> segments, String query) {
    if (segments.isEmpty()) {
      return Response.from(List.of());
    }
    List<String> texts = segments.stream().map(TextSegment::text).toList();
    return Response.from(
        score(ScoringRequest.builder().query(query).documents(texts).build()).scores());
  }

  @Override
  public ScoringResponse doScore(ScoringRequest request) {
    Needs.modelName(bundle, request.modelName());
    List<Double> scores = new ArrayList<>();
    for (double score : bundle.rerank(request.query(), request.documents(), options)) {
      scores.add(score);
    }
    return ScoringResponse.builder().scores(scores).modelName(bundle.model()).build();
  }

  @Override
  public CompletableFuture<ScoringResponse> doScoreAsync(ScoringRequest request) {
    return CompletableFuture.supplyAsync(() -> doScore(request), Threads.SHARED);
  }

  @Override
  public List<ScoringModelListener> listeners() {
    return listeners;
  }
}
