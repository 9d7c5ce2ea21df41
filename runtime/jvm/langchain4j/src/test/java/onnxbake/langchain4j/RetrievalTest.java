package onnxbake.langchain4j;

import static dev.langchain4j.model.embedding.request.EmbeddingInputType.QUERY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.request.EmbeddingRequest;
import dev.langchain4j.model.scoring.request.ScoringRequest;
import dev.langchain4j.rag.content.Content;
import dev.langchain4j.rag.content.aggregator.ReRankingContentAggregator;
import dev.langchain4j.rag.content.retriever.EmbeddingStoreContentRetriever;
import dev.langchain4j.rag.query.Query;
import dev.langchain4j.store.embedding.inmemory.InMemoryEmbeddingStore;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import onnxbake.Bundle;
import onnxbake.EncoderOptions;
import org.junit.jupiter.api.Test;

class RetrievalTest {
  private static final List<String> TEXTS = List.of("a", "the café", "明天 😀", "Who is it?");
  private static final List<TextSegment> SEGMENTS = TEXTS.stream().map(TextSegment::from).toList();

  private final Bundle embedder = Bundles.tiny("embed.onnx");
  private final Bundle reranker = Bundles.tiny("rerank-int8.onnx");

  @Test
  void aStoreFindsEachTextByItself() {
    var model = new OnnxbakeEmbeddingModel(embedder);
    var store = new InMemoryEmbeddingStore<TextSegment>();
    store.addAll(model.embedAll(SEGMENTS).content(), SEGMENTS);
    var retriever = new EmbeddingStoreContentRetriever(store, model, 1);
    for (String text : TEXTS) {
      assertThat(retriever.retrieve(Query.from(text)).get(0).textSegment().text()).isEqualTo(text);
    }
  }

  @Test
  void theDimensionTakesNoCall() {
    Bundle closed = Bundle.open(Bundles.path("embed.onnx"), 1);
    closed.close();
    assertThat(new OnnxbakeEmbeddingModel(closed).dimension())
        .isEqualTo(embedder.embed("a").length);
  }

  @Test
  void anInputTypeOverridesThePromptOfTheOptions() throws Exception {
    var passage = new EncoderOptions().withPrompt("passage");
    var model = new OnnxbakeEmbeddingModel(embedder, passage);
    assertThat(model.embed("a").content().vector()).isEqualTo(embedder.embed("a", passage));
    var request = EmbeddingRequest.builder().input("a").inputType(QUERY).build();
    assertThat(model.embedAsync(request).get().embeddings().get(0).vector())
        .isEqualTo(embedder.embed("a", passage.withPrompt("query")))
        .isNotEqualTo(embedder.embed("a", passage));
  }

  @Test
  void anAggregatorOrdersByTheBundlesScores() {
    float[] scores = reranker.rerank("Who?", TEXTS);
    var bestFirst = Comparator.<String>comparingDouble(text -> -scores[TEXTS.indexOf(text)]);
    List<Content> found = SEGMENTS.stream().map(Content::from).toList();
    var aggregator = new ReRankingContentAggregator(new OnnxbakeScoringModel(reranker));
    assertThat(aggregator.aggregate(Map.of(Query.from("Who?"), List.of(found))))
        .extracting(content -> content.textSegment().text())
        .isEqualTo(TEXTS.stream().sorted(bestFirst).toList())
        .isNotEqualTo(TEXTS);
  }

  @Test
  void scoresAreTheBundles() throws Exception {
    var model = new OnnxbakeScoringModel(reranker);
    double expected = reranker.rerank("Who?", List.of("a"))[0];
    assertThat(model.score("a", "Who?").content()).isEqualTo(expected);
    var request = ScoringRequest.builder().query("Who?").documents(List.of("a")).build();
    assertThat(model.scoreAsync(request).get().scores()).containsExactly(expected);
    assertThat(model.scoreAll(List.of(), "Who?").content()).isEmpty();
  }

  @Test
  void anotherTaskOrModelIsRefused() {
    assertThatThrownBy(() -> new OnnxbakeScoringModel(embedder))
        .hasMessageContaining("--task rerank");
    assertThatThrownBy(() -> new OnnxbakeEmbeddingModel(reranker))
        .hasMessageContaining("--task embed");
    var request = EmbeddingRequest.builder().input("a").modelName("other").build();
    assertThatThrownBy(() -> new OnnxbakeEmbeddingModel(embedder).embed(request))
        .hasMessageContaining("modelName other");
  }
}
