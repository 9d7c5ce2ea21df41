package onnxbake;

import static java.util.Collections.nCopies;
import static onnxbake.Fixtures.BRIEF;
import static onnxbake.Fixtures.ENDLESS;
import static onnxbake.Fixtures.TOKEN_BY_TOKEN;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ThreadsTest {
  private static final GenerateOptions LONG_STREAM = ENDLESS.withNumBeams(1).withChunkTokens(1);

  @Test
  void eightThreadsShareABundle() throws Exception {
    List<Case> cases =
        Case.all().stream().filter(entry -> entry.bundle().equals("t5.onnx")).toList();
    Bundle bundle = Fixtures.bundle("t5.onnx");
    checkOnEightThreads(bundle, cases, 2 * cases.size());
  }

  @Test
  void aCancellationEndsOnlyItsOwnCalls() throws Exception {
    var cancellation = new Cancellation();
    Bundle bundle = Fixtures.bundle("t5.onnx");
    String expected = bundle.generate("a", BRIEF);
    Future<?> call = start(() -> bundle.generate("a", ENDLESS.withCancellation(cancellation)));
    cancellation.cancel();
    assertCancelled(call);
    assertThrows(
        CancelledException.class, () -> bundle.generate("a", BRIEF.withCancellation(cancellation)));
    assertEquals(expected, bundle.generate("a", BRIEF));
  }

  @Test
  void anAnswerCanBeCancelled() {
    var cancellation = new Cancellation();
    var options = new AnswerOptions().withCancellation(cancellation).withMaxAnswerLength(3);
    cancellation.cancel();
    Bundle bundle = Fixtures.bundle("answers.onnx");
    assertThrows(CancelledException.class, () -> bundle.answer("Who?", "Ada.", options));
  }

  @Test
  void closingEndsTheRunningCalls() throws Exception {
    Bundle bundle = Fixtures.open("t5.onnx");
    Future<?> first = start(() -> bundle.generate("a", ENDLESS));
    Future<?> second = start(() -> bundle.generate(nCopies(100_000, "b"), BRIEF));
    bundle.close();
    assertCancelled(first);
    assertCancelled(second);
    bundle.close();
    assertFails(BundleException.class, "is closed", () -> bundle.generate("a"));
  }

  @Test
  void closingAStreamEndsItsRunningCall() throws Exception {
    Pieces pieces = Fixtures.bundle("stream-t5.onnx").pieces("a", LONG_STREAM);
    Future<?> reading = start(() -> pieces.stream().toList());
    pieces.close();
    assertCancelled(reading);
  }

  @Test
  void closingAConversationEndsItsTurnsOnAnotherThread() throws Exception {
    Conversation talk = Fixtures.bundle(Fixtures.CHAT).conversation(TOKEN_BY_TOKEN);
    Future<?> turns =
        start(
            () -> {
              while (true) {
                talk.setMessages(List.of());
                talk.stream("Hi").toList();
              }
            });
    talk.close();
    // The turn is cancelled, unless it ended just in time and the next one is refused.
    String message = assertThrows(ExecutionException.class, turns::get).getCause().getMessage();
    assertTrue(message.matches(".*conversation (was|is) closed.*"), message);
  }

  @Test
  void closingTheBundleEndsItsStreams() throws Exception {
    Bundle bundle = Fixtures.open("stream-t5.onnx");
    Pieces paused = bundle.pieces("a", LONG_STREAM);
    Pieces running = bundle.pieces("b", LONG_STREAM);
    Future<?> reading = start(() -> running.stream().toList());
    bundle.close();
    assertCancelled(reading);
    assertEquals(0, bundle.session.chains.stateBytes());
    assertFails(CancelledException.class, "bundle was closed", () -> paused.stream().toList());
    assertFails(BundleException.class, "is closed", () -> bundle.stream("a"));
  }

  static void checkOnEightThreads(Bundle bundle, List<Case> cases, int calls) throws Exception {
    var pool = Executors.newFixedThreadPool(8);
    try {
      var checks = IntStream.range(0, calls).mapToObj(call -> cases.get(call % cases.size()));
      for (var check : checks.map(entry -> pool.submit(() -> entry.check(bundle))).toList()) {
        check.get();
      }
    } finally {
      pool.shutdownNow();
    }
  }

  /** Returns once the call is inside ONNX Runtime. */
  private static Future<?> start(Callable<?> call) throws InterruptedException {
    var future = new FutureTask<>(call);
    var thread = new Thread(future);
    thread.start();
    while (!future.isDone()
        && Arrays.stream(thread.getStackTrace()).noneMatch(ThreadsTest::isRun)) {
      Thread.sleep(10);
    }
    return future;
  }

  private static boolean isRun(StackTraceElement frame) {
    return frame.isNativeMethod() && frame.getMethodName().equals("run");
  }

  private static void assertCancelled(Future<?> call) {
    assertInstanceOf(
        CancelledException.class, assertThrows(ExecutionException.class, call::get).getCause());
  }
}
