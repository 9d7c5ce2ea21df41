package onnxbake.langchain4j;

import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The threads on which answers are generated, unless a model is given an executor. */
final class Threads {
  /** A running answer keeps the JVM alive. An idle thread ends soon, so that the JVM can exit. */
  static final Executor SHARED =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          1,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          work -> new Thread(work, "onnxbake"));

  private Threads() {}
}
