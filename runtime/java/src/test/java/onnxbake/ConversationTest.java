package onnxbake;

import static onnxbake.Fixtures.BRIEF;
import static onnxbake.Fixtures.TOKEN_BY_TOKEN;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A turn that does not finish must leave no trace. */
class ConversationTest {
  private static final Bundle CHAT = Fixtures.bundle(Fixtures.CHAT);
  private static final GenerateOptions SAME = new GenerateOptions();
  private static final GenerateOptions WHOLE = BRIEF.withMinNewTokens(12);

  private final Conversation talk = CHAT.conversation(TOKEN_BY_TOKEN);

  @AfterEach
  void close() {
    talk.close();
  }

  @Test
  void aCallbackThatThrowsLeavesNoTrace() {
    talk.send("Hi");
    List<Message> before = talk.messages();
    Consumer<String> failing =
        piece -> {
          throw new ArithmeticException();
        };
    assertThrows(ArithmeticException.class, () -> talk.stream("No", SAME, failing));
    assertGoesOnFrom(before);
  }

  @Test
  void cancellingAtTheLastPieceLeavesNoTrace() {
    var cancellation = new Cancellation();
    var onePiece = SAME.withChunkTokens(100).withCancellation(cancellation);
    assertThrows(
        CancelledException.class, () -> talk.stream("No", onePiece, it -> cancellation.cancel()));
    assertNull(talk.lastResult());
    assertGoesOnFrom(List.of());
  }

  @Test
  void aNewTurnCancelsAnUnfinishedOne() {
    for (int chunkTokens : new int[] {1, 100}) {
      talk.setMessages(List.of());
      Pieces earlier = talk.pieces("No", SAME.withChunkTokens(chunkTokens));
      earlier.next();
      Pieces later = talk.pieces("Hi", SAME);
      assertFails(CancelledException.class, "went on without it", earlier::hasNext);
      earlier.close();
      later.forEachRemaining(piece -> {});
      var answer = Message.assistant(CHAT.generate("Hi", WHOLE));
      assertEquals(List.of(Message.user("Hi"), answer), talk.messages());
    }
  }

  @Test
  void anEditCancelsAnUnfinishedTurn() {
    Pieces unfinished = talk.pieces("No", SAME);
    List<Message> edited = List.of(Message.system("Be brief."));
    talk.setMessages(edited);
    assertThrows(CancelledException.class, unfinished::hasNext);
    assertGoesOnFrom(edited);
  }

  @Test
  void aRefusedParameterDoesNotReachTheNextTurn() {
    assertThrows(InputException.class, () -> talk.send("No", SAME.withStop("\uD83D")));
    assertFails(InputException.class, "chunk_tokens", () -> talk.send("No", TOKEN_BY_TOKEN));
    assertGoesOnFrom(List.of());
  }

  @Test
  void theMessagesChangeOnlyThroughTheConversation() {
    List<Message> own = new ArrayList<>(List.of(Message.system("Be brief.")));
    talk.setMessages(own);
    own.clear();
    assertThrows(UnsupportedOperationException.class, talk.messages()::clear);
    assertEquals(1, talk.messages().size());
  }

  @Test
  void aCancellationCanBeADefault() {
    var cancellation = new Cancellation();
    cancellation.cancel();
    try (var cancelled = CHAT.conversation(BRIEF.withCancellation(cancellation))) {
      assertThrows(CancelledException.class, () -> cancelled.send("Hi"));
      cancelled.send("Hi", SAME.withCancellation(new Cancellation()));
    }
  }

  @Test
  void aConversationGoesOnPastAThousandMessages() {
    List<Message> turn = List.of(Message.user("a"), Message.assistant("b"));
    talk.setMessages(Collections.nCopies(600, turn).stream().flatMap(List::stream).toList());
    talk.send("Hi", new GenerateOptions().withMaxInputLength(64));
    assertEquals(1202, talk.messages().size());
  }

  @Test
  void aClosedConversationTakesNoTurn() {
    Pieces unfinished = talk.pieces("No", SAME);
    talk.close();
    assertThrows(CancelledException.class, unfinished::hasNext);
    assertFails(BundleException.class, "conversation is closed", () -> talk.send("Hi"));
    assertEquals(List.of(), talk.messages());
  }

  /** Checks the messages, and that the next answer is the one that a call with no cache gives. */
  private void assertGoesOnFrom(List<Message> expected) {
    assertEquals(expected, talk.messages());
    List<Message> asked = new ArrayList<>(expected);
    asked.add(Message.user("And?"));
    String answer = CHAT.chat(asked, WHOLE);
    assertEquals(answer, talk.send("And?"));
    assertEquals(answer, talk.lastResult().output());
  }
}
