package onnxbake;

import static java.util.Collections.nCopies;
import static onnxbake.Fixtures.BRIEF;
import static onnxbake.Fixtures.ENDLESS;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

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
