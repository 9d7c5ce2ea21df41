package onnxbake;

import static onnxbake.Fixtures.BRIEF;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A first call is held inside its batch, so that the next ones queue in a known order. */
@Timeout(120)
class GathererTest {
  private final Gatherer gatherer = new Gatherer(3, false);
  private final Semaphore held = new Semaphore(0);
  private final List<String> batches = new CopyOnWriteArrayList<>();

  @Test
  void callsThatWaitShareBatchesOfLimitedSize() throws Exception {
    var calls =
        List.of(
            call(BRIEF, "hold"), call(BRIEF, "a", "b"), call(BRIEF, "c", "d"), call(BRIEF, "e"));
    assertEquals(
        List.of(List.of("HOLD"), List.of("A", "B"), List.of("C", "D"), List.of("E")),
        finish(calls));
    assertEquals(List.of("hold", "a b e", "c d"), batches);
  }

  @Test
  void otherParametersACancellationOrAFullBatchDoNotWait() throws Exception {
    var first = call(BRIEF.withStop("x"), "hold");
    call(BRIEF.withStop("y"), "a").get();
    call(BRIEF.withStop("x").withCancellation(new Cancellation()), "b").get();
    call(BRIEF.withStop("x"), "c", "d", "e").get();
    finish(List.of(first, call(BRIEF.withStop("x"), "f"), call(BRIEF.withStop("x"), "g")));
    assertEquals(List.of("hold", "a", "b", "c d e", "f g"), batches);
  }

  @Test
  void gatheredCopiesOfATextDrawTheirOwnSamples() throws Exception {
    var sampling = BRIEF.withMinNewTokens(12).withTemperature(1e6).withTopK(0);
    var options = new OpenOptions().withThreads(1).withBatching(8);
    for (String name : List.of("t5.onnx", "released-0.2-int8.onnx")) {
      try (var bundle = Bundle.open(Fixtures.shared(name).toString(), options)) {
        List<FutureTask<String>> calls = new ArrayList<>();
        for (int thread = 0; thread < 8; thread++) {
          calls.add(new FutureTask<>(() -> bundle.generate("a", sampling)));
        }
        calls.forEach(call -> new Thread(call).start());
        assertEquals(calls.size(), finish(calls).stream().distinct().count(), name);
      }
    }
  }

  @Test
  void anErrorReachesOnlyTheCallThatCausedIt() throws Exception {
    var first = call(BRIEF, "hold");
    var bad = call(BRIEF, "bad");
    assertEquals(List.of(List.of("HOLD"), List.of("A")), finish(List.of(first, call(BRIEF, "a"))));
    assertInstanceOf(
        InputException.class, assertThrows(ExecutionException.class, bad::get).getCause());
    assertEquals("bad a", batches.get(1));
  }

  @Test
  void sixteenThreadsGetWhatEachGetsAloneAndClosingEndsThem() throws Exception {
    var options = new OpenOptions().withThreads(1).withBatching(8);
    var bundle = Bundle.open(Fixtures.shared("t5.onnx").toString(), options);
    var seeded = BRIEF.withTemperature(1.5).withSeed(3);
    List<FutureTask<String>> calls = new ArrayList<>();
    List<String> texts = new ArrayList<>();
    for (int thread = 0; thread < 16; thread++) {
      String text = "The bus 😀 was late. ".repeat(1 + thread % 3) + thread;
      texts.add(text);
      calls.add(new FutureTask<>(() -> bundle.generate(text, seeded)));
    }
    calls.forEach(call -> new Thread(call).start());
    assertEquals(Fixtures.bundle("t5.onnx").generate(texts, seeded), finish(calls));

    List<FutureTask<String>> endless = new ArrayList<>();
    List<Thread> threads = new ArrayList<>();
    for (int thread = 0; thread < 3; thread++) {
      endless.add(new FutureTask<>(() -> bundle.generate("a", Fixtures.ENDLESS)));
      threads.add(new Thread(endless.get(thread)));
    }
    threads.forEach(Thread::start);
    while (threads.stream().filter(GathererTest::isInGatherer).count() < 3) {
      Thread.sleep(1);
    }
    bundle.close();
    for (var call : endless) {
      var error = assertThrows(ExecutionException.class, call::get).getCause();
      assertInstanceOf(CancelledException.class, error);
    }
  }

  @Test
  void aBadSize() {
    assertFails(
        InputException.class, "batching must be from 1", () -> new OpenOptions().withBatching(0));
  }

  /** Starts a call, and returns when it waits or has ended. */
  private Future<List<String>> call(GenerateOptions options, String... texts) throws Exception {
    Rows rows = new Rows(Map.of("text", texts), options.arguments);
    Callable<List<String>> work = () -> gatherer.run(rows, this::upperCase);
    var call = new FutureTask<>(work);
    Thread thread = new Thread(call);
    thread.start();
    while (!call.isDone() && thread.getState() != Thread.State.WAITING) {
      Thread.sleep(1);
    }
    return call;
  }

  private List<String> upperCase(Rows rows) {
    List<String> texts = List.of(rows.texts.get("text"));
    batches.add(String.join(" ", texts));
    if (texts.contains("hold")) {
      held.acquireUninterruptibly();
    }
    if (texts.contains("bad")) {
      throw new InputException("bad");
    }
    return texts.stream().map(String::toUpperCase).toList();
  }

  private <T> List<T> finish(List<? extends Future<T>> calls) throws Exception {
    held.release();
    List<T> results = new ArrayList<>();
    for (Future<T> call : calls) {
      results.add(call.get());
    }
    return results;
  }

  private static boolean isInGatherer(Thread thread) {
    return List.of(thread.getStackTrace()).stream()
        .anyMatch(frame -> frame.getClassName().equals(Gatherer.class.getName()));
  }
}
