package onnxbake.springai;

import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import onnxbake.Bundle;
import onnxbake.EncoderOptions;
import org.springframework.ai.document.Document;
import org.springframework.ai.rag.Query;
import org.springframework.ai.rag.postretrieval.document.DocumentPostProcessor;

/**
 * Sorts documents by how well they fit a query, with a bundle of the task {@code rerank}. Call it
 * yourself, or give it to a {@code RetrievalAugmentationAdvisor}.
 */
public final class OnnxbakeReranker implements DocumentPostProcessor {
  private final Bundle bundle;
  private final EncoderOptions options;
  private final int topN;

  /** Keeps every document. */
  public OnnxbakeReranker(Bundle bundle) {
    this(bundle, new EncoderOptions(), Integer.MAX_VALUE);
  }

  /** Keeps the best {@code topN} documents. {@code options} apply to every call. */
  public OnnxbakeReranker(Bundle bundle, EncoderOptions options, int topN) {
    Refusals.checkTask(bundle, "rerank");
    if (topN < 1) {
      throw new IllegalArgumentException("top-n must be at least 1, not " + topN);
    }
    this.bundle = bundle;
    this.options = Objects.requireNonNull(options, "options");
    this.topN = topN;
  }

  @Override
  public List<Document> process(Query query, List<Document> documents) {
    return rerank(query.text(), documents);
  }

  /** Returns copies of the documents that have the model's scores, with the best one first. */
  public List<Document> rerank(String query, List<Document> documents) {
    if (!documents.stream().allMatch(Document::isText)) {
      throw Refusals.unsupported("media", "give only documents with a text");
    }
    if (documents.isEmpty()) {
      return List.of();
    }
    List<String> texts = documents.stream().map(Document::getText).toList();
    float[] scores = bundle.rerank(query, texts, options);
    return IntStream.range(0, scores.length)
        .mapToObj(at -> documents.get(at).mutate().score((double) scores[at]).build())
        .sorted(Comparator.comparing(Document::getScore).reversed())
        .limit(topN)
        .toList();
  }
}
