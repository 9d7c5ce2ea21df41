package onnxbake;

import static onnxbake.ApkTest.APK;
import static onnxbake.ApkTest.OPTIONS;
import static onnxbake.Fixtures.TOKEN_BY_TOKEN;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import example.chat.Chat;
import example.chat.Screen;
import java.io.ByteArrayInputStream;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** The example's logic, called as its activity calls it. */
class ExampleTest {
  private static final Screen EMPTY = new Screen("", "Ready", true);

  private final Screens screens = new Screens();

  @Test
  void answersGrowOnTheScreenAndAreThoseOfAConversation() throws InterruptedException {
    try (var chat = new Chat(TOKEN_BY_TOKEN, screens);
        var expected =
            Fixtures.bundle(Fixtures.CHAT).conversation(Fixtures.BRIEF.withMinNewTokens(12))) {
      chat.open(() -> APK.openAsset(OPTIONS));
      assertEquals(EMPTY, screens.afterStep());
      String transcript = "";
      for (String question : List.of("Hello 😀", "And then?")) {
        chat.send(question);
        transcript += "USER: " + question + "\n\nASSISTANT: " + expected.send(question) + "\n\n";
        List<Screen> shown = screens.ofStep();
        assertEquals(new Screen(transcript, "Ready", true), shown.remove(shown.size() - 1));
        assertTrue(shown.size() > 2);
        for (Screen screen : shown) {
          assertTrue(transcript.startsWith(screen.getTranscript()));
          assertFalse(screen.getCanSend());
        }
      }
    }
  }

  /** The worker is held at its first piece until the screen has been left. */
  @Test
  void leavingTheScreenEndsTheAnswerAndTheChatGoesOn() throws InterruptedException {
    var hasLeft = new CompletableFuture<Void>();
    try (var chat =
        new Chat(
            TOKEN_BY_TOKEN,
            screen -> {
              screens.accept(screen);
              if (screen.getStatus().equals(Screens.WRITING)) {
                hasLeft.join();
              }
            })) {
      chat.open(() -> APK.openAsset(OPTIONS));
      screens.afterStep();
      chat.send("Hello");
      screens.next();
      assertEquals(Screens.WRITING, screens.next().getStatus());
      chat.cancel();
      hasLeft.complete(null);
      assertEquals(new Screen("", "Stopped", true), screens.next());

      chat.send("Back");
      Screen last = screens.afterStep();
      assertEquals("Ready", last.getStatus());
      assertTrue(last.getTranscript().startsWith("USER: Back"));
    }
  }

  @Test
  void pickingClosesTheEarlierBundleAndAWrongFileIsExplained() throws InterruptedException {
    Bundle first = APK.openAsset(OPTIONS);
    try (var chat = new Chat(TOKEN_BY_TOKEN, screens)) {
      chat.open(() -> first);
      assertEquals(EMPTY, screens.afterStep());
      chat.open(() -> Bundle.open(new ByteArrayInputStream(new byte[] {1, 2, 3}), OPTIONS));
      assertRefused("is no bundle");
      assertFails(BundleException.class, "closed", () -> first.generate("Hello"));

      Bundle translator = Fixtures.open("t5.onnx");
      chat.open(() -> translator);
      assertRefused("--with messages");
      assertFails(BundleException.class, "closed", () -> translator.generate("Hello"));
      chat.send("Hello");
      assertRefused("Pick a bundle");
    }
  }

  /** Android throws this when its grant of a picked document has ended. */
  @Test
  void aDocumentThatMayNotBeReadIsExplained() throws InterruptedException {
    try (var chat = new Chat(TOKEN_BY_TOKEN, screens)) {
      chat.open(
          () -> {
            throw new SecurityException("Permission Denial");
          });
      assertRefused("pick it again");
    }
  }

  /** The worker is held in the first load, while two more wait and the screen is destroyed. */
  @Test
  void aBundleThatIsNoLongerWantedIsNotOpened() throws InterruptedException {
    var isDestroyed = new CompletableFuture<Void>();
    Bundle first = APK.openAsset(OPTIONS);
    try (var chat = new Chat(TOKEN_BY_TOKEN, screens)) {
      chat.open(
          () -> {
            isDestroyed.join();
            return first;
          });
      screens.next();
      chat.open(() -> Fixtures.open("t5.onnx"));
      chat.open(() -> APK.openAsset(OPTIONS));
    }
    isDestroyed.complete(null);
    assertEquals(EMPTY, screens.next());
    assertEquals("Pick a bundle", screens.next().getStatus());
    assertEquals("Pick a bundle", screens.next().getStatus());
    assertFails(BundleException.class, "closed", () -> first.generate("Hello"));
  }

  private void assertRefused(String words) throws InterruptedException {
    Screen screen = screens.afterStep();
    assertTrue(screen.getStatus().contains(words), screen.getStatus());
    assertFalse(screen.getCanSend());
  }
}
