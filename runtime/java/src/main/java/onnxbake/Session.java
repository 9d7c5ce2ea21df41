package onnxbake;

import static ai.onnxruntime.OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.OrtSession.RunOptions;
import ai.onnxruntime.OrtSession.SessionOptions;
import java.io.File;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Function;

/** An ONNX Runtime session that any thread may close at any time. */
final class Session {
  final Metadata metadata;
  final Map<String, NodeInfo> inputs;

  private final OrtSession session;
  private final ReadWriteLock inUse = new ReentrantReadWriteLock();
  private final Cancellation closing = new Cancellation();
  private boolean closed;

  private Session(String path, OrtSession session) throws OrtException {
    this.session = session;
    this.metadata = new Metadata(path, session.getMetadata().getCustomMetadata().get(Metadata.KEY));
    this.inputs = session.getInputInfo();
  }

  /** With 0 threads, ONNX Runtime takes one for each core. */
  static Session open(String path, int threads) {
    OrtEnvironment.getEnvironment(); // It must exist before the options.
    try (SessionOptions options = new SessionOptions()) {
      options.setSessionLogLevel(ORT_LOGGING_LEVEL_FATAL); // Errors are thrown, and need no log.
      options.setIntraOpNumThreads(threads);
      options.setMemoryPatternOptimization(false); // It would cache a plan for each shape.
      return open(path, options);
    } catch (OrtException error) {
      throw Failures.ofOpening(path, error);
    }
  }

  static Session open(String path, SessionOptions options) {
    if (!new File(path).isFile()) {
      throw new BundleException(path + " is not a file: check the path, or " + Failures.BUILD);
    }
    try {
      String file = DataFile.besideItsData(new File(path)).getPath();
      OrtSession session = OrtEnvironment.getEnvironment().createSession(file, options);
      try {
        return new Session(path, session);
      } catch (OrtException | RuntimeException error) {
        session.close();
        throw error;
      }
    } catch (IOException error) {
      String problem = "cannot read " + error.getMessage();
      throw new BundleException(problem + ": check its permissions", error);
    } catch (OrtException error) {
      throw Failures.ofOpening(path, error);
    }
  }

  /** Runs all the batches of one call. {@link #close} cancels that call, and waits for it. */
  void whileOpen(Runnable call) {
    inUse.readLock().lock();
    try {
      if (closing.isCancelled()) {
        throw new BundleException("this bundle is closed: open it again");
      }
      call.run();
    } finally {
      inUse.readLock().unlock();
    }
  }

  /**
   * Runs one batch, and must be called inside {@link #whileOpen}. Its tensors are freed as soon as
   * {@code read} returns.
   */
  <T> T run(Map<String, Object> values, Cancellation cancellation, Function<Outputs, T> read) {
    try (Inputs feeds = new Inputs();
        OrtSession.Result outputs = run(feeds.fill(inputs, values), cancellation)) {
      return read.apply(new Outputs(outputs));
    } catch (OrtException error) {
      if (cancellation.isCancelled()) {
        throw new CancelledException("the call was cancelled");
      }
      if (closing.isCancelled()) {
        throw new CancelledException("the call was cancelled, because its bundle was closed");
      }
      throw Failures.isOutOfMemory(error)
          ? Failures.outOfMemoryInCall(metadata.task, error)
          : Failures.ofRun(error);
    }
  }

  private OrtSession.Result run(Inputs feeds, Cancellation cancellation) throws OrtException {
    try (RunOptions call = new RunOptions()) {
      call.setLogLevel(ORT_LOGGING_LEVEL_FATAL);
      try {
        cancellation.attach(call);
        closing.attach(call);
        return session.run(feeds.tensors, call);
      } finally {
        cancellation.detach(call);
        closing.detach(call);
      }
    }
  }

  void close() {
    closing.cancel();
    inUse.writeLock().lock();
    try {
      if (!closed) {
        closed = true;
        session.close();
      }
    } catch (OrtException error) {
      throw Failures.ofRun(error);
    } finally {
      inUse.writeLock().unlock();
    }
  }
}
