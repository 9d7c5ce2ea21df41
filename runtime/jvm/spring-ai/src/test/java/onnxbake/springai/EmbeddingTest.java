package onnxbake.springai;

import static onnxbake.springai.Tiny.EMBEDDER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import onnxbake.Bundle;
import org.junit.jupiter.api.Test;
import org.springframework.ai.content.Media;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.Embedding;
import org.springframework.ai.embedding.EmbeddingOptions;
import org.springframework.ai.embedding.EmbeddingRequest;
import org.springframework.ai.vectorstore.SimpleVectorStore;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.util.MimeTypeUtils;

class EmbeddingTest {
  private static final List<String> TEXTS = List.of("a", "the café", "明天 😀", "Who is it?");

  private final OnnxbakeEmbeddingModel model = new OnnxbakeEmbeddingModel(EMBEDDER);

  @Test
  void aVectorStoreFindsEachTextByItself() {
    var store = SimpleVectorStore.builder(model).build();
    store.add(TEXTS.stream().map(Document::new).toList());
    for (String text : TEXTS) {
      assertThat(store.similaritySearch(text).get(0).getText()).isEqualTo(text);
    }
  }

  @Test
  void aResponseHasTheBundlesVectorsInOrder() {
    var fitting = EmbeddingOptions.builder().dimensions(EMBEDDER.embed("a").length).build();
    List<Embedding> results = model.call(new EmbeddingRequest(TEXTS, fitting)).getResults();
    assertThat(results)
        .extracting(Embedding::getOutput)
        .containsExactlyElementsOf(EMBEDDER.embed(TEXTS));
    assertThat(results).extracting(Embedding::getIndex).containsExactly(0, 1, 2, 3);
  }

  @Test
  void theDimensionsTakeNoCall() {
    OnnxbakeEmbeddingModel closed;
    try (var bundle = Bundle.open(Tiny.path("embed.onnx"), 1)) {
      closed = new OnnxbakeEmbeddingModel(bundle);
    }
    assertThat(closed.dimensions()).isEqualTo(EMBEDDER.embed("a").length);
  }

  @Test
  void whatTheBundleCannotDoIsRefusedByName() {
    var shorter = new EmbeddingRequest(TEXTS, EmbeddingOptions.builder().dimensions(3).build());
    assertThatThrownBy(() -> model.call(shorter)).hasMessageContaining("--dimensions 3");
    var other = new EmbeddingRequest(TEXTS, EmbeddingOptions.builder().model("other").build());
    assertThatThrownBy(() -> model.call(other)).hasMessageContaining("the model other");
    var picture = new Media(MimeTypeUtils.IMAGE_PNG, new ByteArrayResource(new byte[] {1}));
    assertThatThrownBy(() -> model.embed(Document.builder().media(picture).build()))
        .hasMessageContaining("media");
  }
}
