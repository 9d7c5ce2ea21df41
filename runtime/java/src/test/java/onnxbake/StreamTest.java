package onnxbake;

import static onnxbake.Fixtures.BRIEF;
import static onnxbake.Fixtures.TOKEN_BY_TOKEN;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.NoSuchElementException;
import org.junit.jupiter.api.Test;

/** What the shared cases leave out: the forms of a stream, its pace, and how it can end. */
class StreamTest {
  private static final Bundle CHAT = Fixtures.bundle(Fixtures.CHAT);
  private static final List<Message> MESSAGES = List.of(Message.user("Hi"));

  @Test
  void theCallbackAndTheLazyStreamGiveWhatOneCallGives() {
    List<String> pieces = new ArrayList<>();
    Result result = CHAT.stream("Hi", TOKEN_BY_TOKEN, pieces::add);
    assertTrue(pieces.size() > 1);
    assertEquals(pieces, CHAT.stream("Hi", TOKEN_BY_TOKEN).toList());
    assertEquals(pieces, CHAT.stream(MESSAGES, TOKEN_BY_TOKEN).toList());
    assertEquals(result.output(), CHAT.stream(MESSAGES, TOKEN_BY_TOKEN, piece -> {}).output());
    assertEquals(result.output(), CHAT.generate("Hi", BRIEF.withMinNewTokens(12)));
  }

  @Test
  void aStreamWithNoChunkTokensPausesToo() {
    var options = BRIEF.withMinNewTokens(50).withMaxNewTokens(50);
    List<String> pieces = CHAT.stream("Hi", options).toList();
    assertEquals(CHAT.stream("Hi", TOKEN_BY_TOKEN).toList().get(0), pieces.get(0));
    assertTrue(pieces.size() > 2, "a call has at most 16 tokens");
  }

  @Test
  void thePaceFollowsTheClockAndThePrompt() {
    long millisecond = 1_000_000;
    assertEquals(1, Pace.nextTokens(1, 9, 900 * millisecond));
    assertEquals(5, Pace.nextTokens(1, 9, 30 * millisecond));
    assertEquals(7, Pace.nextTokens(8, 9, 160 * millisecond));
    assertEquals(15, Pace.nextTokens(1, 1000, 900 * millisecond));
    assertEquals(16, Pace.nextTokens(1, 9, 0));
  }

  @Test
  void eachStreamGetsARandomSeed() {
    var options = TOKEN_BY_TOKEN.withTemperature(1e6);
    assertNotEquals(CHAT.stream("Hi", options).toList(), CHAT.stream("Hi", options).toList());
  }

  @Test
  void theResultComesAtTheEnd() {
    Pieces pieces = CHAT.pieces("Hi", TOKEN_BY_TOKEN);
    assertFails(IllegalStateException.class, "has not ended", pieces::result);
    pieces.forEachRemaining(piece -> {});
    pieces.close();
    assertFalse(pieces.hasNext());
    assertThrows(NoSuchElementException.class, pieces::next);
    assertEquals(Result.FinishReason.LENGTH, pieces.result().finishReason());
  }

  @Test
  void aClosedOrCancelledStreamDoesNotLookFinished() {
    Pieces closed = CHAT.pieces("Hi", TOKEN_BY_TOKEN);
    closed.stream().close();
    assertFails(CancelledException.class, "was closed", closed::hasNext);

    var cancellation = new Cancellation();
    var options = TOKEN_BY_TOKEN.withCancellation(cancellation);
    assertThrows(
        CancelledException.class, () -> CHAT.stream("Hi", options, piece -> cancellation.cancel()));
  }

  @Test
  void batchesAndParametersAreThoseOfAPlainBundle() {
    List<String> texts = List.of("The bus was late.", "明天");
    Bundle plain = Fixtures.bundle("t5.onnx");
    var options = BRIEF.withNumBeams(2);
    assertEquals(
        plain.generate(texts, options), Fixtures.bundle("stream-t5.onnx").generate(texts, options));
    List<String> added = new ArrayList<>(CHAT.parameters());
    added.removeAll(plain.parameters());
    assertEquals(List.of("chunk_tokens", "choices", "grammar"), added);
  }

  @Test
  void onlyRunChatGivesSeveralAnswers() {
    var two = BRIEF.withNumBeams(2).withNumReturnSequences(2);
    assertEquals(2, CHAT.runChat(MESSAGES, two).size());
    assertFails(InputException.class, "call Bundle.runChat", () -> CHAT.chat(MESSAGES, two));
    assertFails(InputException.class, "chunk_tokens", () -> CHAT.chat(MESSAGES, TOKEN_BY_TOKEN));
  }

  @Test
  void badPromptsAreRefused() {
    assertFails(InputException.class, "must not be null", () -> CHAT.stream((String) null));
    assertFails(InputException.class, "there are no messages", () -> CHAT.stream(List.of()));
    assertFails(InputException.class, "hold null", () -> CHAT.chat(Arrays.asList((Message) null)));
    assertFails(InputException.class, "valid UTF-8", () -> Message.user("\uD83D"));
    assertFails(InputException.class, "role must not be null", () -> new Message(null, ""));
  }
}
