package onnxbake;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import example.chat.Chat;
import example.chat.Screen;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The example chats with the real bundle in the APK that the property {@code apk} names. */
class RealChat {
  private final Screens screens = new Screens();

  @Test
  void aSensibleAnswerIsStreamed() throws InterruptedException, IOException {
    Apk apk = new Apk(System.getProperty("apk"));
    assertEquals("aarch64", System.getProperty("os.arch"));
    try (var chat =
        new Chat(new GenerateOptions().withMaxNewTokens(8).withChunkTokens(2), screens)) {
      chat.open(() -> apk.openAsset(ApkTest.OPTIONS));
      assertEquals("Ready", screens.afterStep().getStatus());
      assertTrue(apk.isMapped());
      chat.send("What is the capital of France?");
      List<Screen> shown = screens.ofStep();
      shown.forEach(it -> System.out.println(it.getTranscript().replace("\n\n", " ")));
      assertTrue(shown.stream().filter(it -> it.getStatus().equals(Screens.WRITING)).count() > 1);
      assertTrue(shown.get(shown.size() - 1).getTranscript().contains("Paris"));
    }
  }
}
