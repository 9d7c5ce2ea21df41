package notes;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.Message;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.ai.support.ToolCallbacks;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.boot.web.server.autoconfigure.ServerProperties;

@ExtendWith(OutputCaptureExtension.class)
class NotesApplicationTest {
  @Test
  @Timeout(180)
  void theAnswerIsTheModelsToTheTwoBestParagraphs(@TempDir Path folder, CapturedOutput log)
      throws Exception {
    Files.writeString(folder.resolve("a.md"), "a\n\nthe café\n\n\nWho is it?\n");
    Files.write(folder.resolve("photo.jpg"), new byte[] {(byte) 0xFF});
    Path cases =
        Path.of(Objects.requireNonNull(System.getenv("ONNXBAKE_CASES"), "run `make test-java`"));
    try (var application =
        SpringApplication.run(
            NotesApplication.class,
            "--server.port=0",
            "--logging.level.root=warn",
            "--spring.main.banner-mode=off",
            "--spring.ai.onnxbake.chat.bundle=" + cases.resolve("chat-int8.onnx"),
            "--spring.ai.onnxbake.chat.max-tokens=8",
            "--spring.ai.onnxbake.chat.temperature=50",
            "--spring.ai.onnxbake.chat.seed=1",
            "--spring.ai.onnxbake.embedding.bundle=" + cases.resolve("embed.onnx"),
            "--spring.ai.onnxbake.rerank.bundle=" + cases.resolve("rerank-int8.onnx"),
            "--notes.folder=" + folder)) {
      assertFalse(log.getOut().contains("WARN"), log.getOut());
      assertTrue(application.getBean(ServerProperties.class).getAddress().isLoopbackAddress());

      var lookUp = ToolCallbacks.from(application.getBean(Orders.class))[0];
      assertTrue(lookUp.call("{\"number\": 1042}").contains("Thursday"));

      var texts = List.of("a", "the café", "Who is it?");
      float[] scores =
          application.getBean("onnxbakeRerankBundle", Bundle.class).rerank("Who?", texts);
      List<String> best =
          texts.stream()
              .sorted((a, b) -> Float.compare(scores[texts.indexOf(b)], scores[texts.indexOf(a)]))
              .toList();
      String prompt = "Notes:\n%s\n%s\n\nQuestion: Who?".formatted(best.get(0), best.get(1));
      String expected =
          application
              .getBean("onnxbakeChatBundle", Bundle.class)
              .chat(
                  List.of(Message.system("Answer briefly from the notes."), Message.user(prompt)),
                  new GenerateOptions().withMaxNewTokens(8).withTemperature(50).withSeed(1));

      String port = application.getEnvironment().getProperty("local.server.port");
      var reply =
          (HttpURLConnection)
              URI.create("http://127.0.0.1:" + port + "/ask?q=Who%3F").toURL().openConnection();
      try (var body = reply.getInputStream()) {
        assertEquals("chunked", reply.getHeaderField("Transfer-Encoding"));
        assertEquals(
            expected + "\n\nFrom a.md\n", new String(body.readAllBytes(), StandardCharsets.UTF_8));
      }
    }
  }
}
