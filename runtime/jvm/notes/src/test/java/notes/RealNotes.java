package notes;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;

/** The example with real bundles. {@code make -C runtime/java notes} bakes them and runs this. */
class RealNotes {
  @Test
  void oneAnswerComesFromTheRightNoteAndOneFromTheOrder() throws Exception {
    Path bundles = Path.of(System.getProperty("bundles"));
    try (var application =
        SpringApplication.run(
            NotesApplication.class,
            "--server.port=0",
            "--logging.level.root=warn",
            "--spring.ai.onnxbake.chat.bundle=" + bundles.resolve("agent.onnx"),
            "--spring.ai.onnxbake.embedding.bundle=" + bundles.resolve("embedder.onnx"),
            "--spring.ai.onnxbake.rerank.bundle=" + bundles.resolve("reranker.onnx"),
            "--notes.folder=../../java/examples/notes")) {
      String port = application.getEnvironment().getProperty("local.server.port");
      String fromNotes = get(port, "/ask?q=How+do+I+fix+a+flat+tire");
      assertTrue(fromNotes.matches("(?s).*(tube|patch).*\n\nFrom bicycle.*"), fromNotes);
      String fromOrders = get(port, "/order?q=When+does+order+1042+arrive");
      assertTrue(fromOrders.contains("Thursday"), fromOrders);
    }
  }

  private static String get(String port, String path) throws Exception {
    try (var body = URI.create("http://127.0.0.1:" + port + path).toURL().openStream()) {
      String answer = new String(body.readAllBytes(), StandardCharsets.UTF_8);
      System.out.println(answer);
      return answer;
    }
  }
}
