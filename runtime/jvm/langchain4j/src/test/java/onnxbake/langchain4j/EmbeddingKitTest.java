package onnxbake.langchain4j;

import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.common.AbstractEmbeddingModelIT;
import dev.langchain4j.model.embedding.listener.EmbeddingModelListener;
import java.util.List;
import onnxbake.EncoderOptions;

/** LangChain4j's own tests of an embedding model. */
class EmbeddingKitTest extends AbstractEmbeddingModelIT {
  @Override
  protected List<EmbeddingModel> models() {
    return List.of(new OnnxbakeEmbeddingModel(Bundles.tiny("embed.onnx")));
  }

  @Override
  protected EmbeddingModel modelWith(EmbeddingModelListener listener) {
    return new OnnxbakeEmbeddingModel(Bundles.tiny("embed.onnx"), new EncoderOptions(), listener);
  }

  @Override
  protected EmbeddingModel failingModelWith(EmbeddingModelListener listener) {
    var unknown = new EncoderOptions().withPrompt("unknown");
    return new OnnxbakeEmbeddingModel(Bundles.tiny("embed.onnx"), unknown, listener);
  }

  @Override
  protected boolean supportsDimensionsParameter() {
    return false;
  }

  @Override
  protected boolean supportsImageInput() {
    return false;
  }

  @Override
  protected boolean assertTokenUsage() {
    return false;
  }
}
