package notes;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import onnxbake.springai.OnnxbakeReranker;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.ai.vectorstore.SearchRequest;
import org.springframework.ai.vectorstore.SimpleVectorStore;
import org.springframework.ai.vectorstore.VectorStore;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;

/** The paragraphs of a folder's .txt and .md files, as they were when the application started. */
@Component
class Notes {
  private static final int CANDIDATES = 20;

  private final VectorStore store;
  private final OnnxbakeReranker reranker;

  Notes(EmbeddingModel embedder, OnnxbakeReranker reranker, @Value("${notes.folder}") String folder)
      throws IOException {
    this.reranker = reranker;
    this.store = SimpleVectorStore.builder(embedder).build();
    store.add(paragraphs(Path.of(folder)));
  }

  /** Embeddings find the candidates quickly. The reranker reads each beside the question. */
  List<Document> best(String question) {
    List<Document> near =
        store.similaritySearch(SearchRequest.builder().query(question).topK(CANDIDATES).build());
    return reranker.rerank(question, near);
  }

  private static List<Document> paragraphs(Path folder) throws IOException {
    List<Document> paragraphs = new ArrayList<>();
    if (Files.isDirectory(folder)) {
      try (var files = Files.newDirectoryStream(folder, "*.{txt,md}")) {
        for (Path file : files) {
          for (String text : Files.readString(file).split("\\R\\s*\\R")) {
            if (!text.isBlank()) {
              paragraphs.add(new Document(text.strip(), Map.of("file", "" + file.getFileName())));
            }
          }
        }
      }
    }
    if (paragraphs.isEmpty()) {
      throw new IllegalArgumentException(
          folder + " has no notes: set --notes.folder to a folder of .txt or .md files");
    }
    return paragraphs;
  }
}
