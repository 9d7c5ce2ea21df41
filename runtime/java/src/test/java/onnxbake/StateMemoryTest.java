package onnxbake;

import static onnxbake.Fixtures.TOKEN_BY_TOKEN;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.Reference;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** However a stream ends, its state is freed. StreamSoak measures the memory itself. */
class StateMemoryTest {
  private static final Bundle CHAT = Fixtures.bundle(Fixtures.CHAT);

  /** Other tests share the bundle, and may have dropped streams. */
  @BeforeEach
  void collect() {
    System.gc();
    CHAT.conversation().close();
  }

  @Test
  void endingClosingOrFailingFreesTheState() {
    assertFreedBy(pieces -> pieces.stream().toList());
    assertFreedBy(pieces -> pieces.stream().close());
    assertFreedBy(
        pieces ->
            assertThrows(
                NumberFormatException.class,
                () -> pieces.stream().forEach(piece -> Integer.parseInt("x"))));
  }

  @Test
  void aConversationKeepsItsStateUntilItIsClosed() {
    try (var talk = CHAT.conversation(TOKEN_BY_TOKEN)) {
      talk.send("Hi");
      collect();
      assertTrue(holdsState());
    }
    assertFalse(holdsState());
  }

  @Test
  void whatWasDroppedIsFreedByALaterStream() {
    CHAT.stream("Hi", TOKEN_BY_TOKEN).findFirst();
    CHAT.conversation(TOKEN_BY_TOKEN).stream("Hi").limit(1).toList();
    assertTrue(holdsState());
    collect();
    assertFalse(holdsState());
  }

  @Test
  void statesAboveTheLimitCauseACollection() {
    Session session = CHAT.session;
    Signature signature = session.signature;
    var request =
        new Request(
            signature,
            signature.prompt(List.of(Message.user("Hi"))),
            TOKEN_BY_TOKEN.arguments,
            true);
    CallChain chain = CallChain.open(session, this);
    long bytes = session.whileOpen(() -> stateBytesAfterACall(chain, request));
    assertTrue(bytes > 0);

    var chains = new OpenChains(bytes - 1);
    chains.add(chain, new Object());
    chains.add(CallChain.open(session, this), this);
    assertEquals(0, chain.stateBytes());
  }

  private static long stateBytesAfterACall(CallChain chain, Request request) {
    chain.call(request, request.prompt);
    return chain.stateBytes();
  }

  private static void assertFreedBy(Consumer<Pieces> ending) {
    Pieces pieces = CHAT.pieces("Hi", TOKEN_BY_TOKEN);
    assertTrue(holdsState());
    ending.accept(pieces);
    assertFalse(holdsState());
    Reference.reachabilityFence(pieces);
  }

  private static boolean holdsState() {
    return CHAT.session.chains.stateBytes() > 0;
  }
}
