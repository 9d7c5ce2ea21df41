package onnxbake;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession.RunOptions;
import java.util.HashSet;
import java.util.Set;

/**
 * Pass this to calls in their options, and {@link #cancel} ends them from any thread. It cannot be
 * reset, and needs no closing.
 */
public final class Cancellation {
  private final Set<RunOptions> calls = new HashSet<>();
  private boolean cancelled;

  /** Creates a cancellation that is not yet cancelled. */
  public Cancellation() {}

  /** Makes its calls, running or later, throw {@link CancelledException}. It does not wait. */
  public synchronized void cancel() {
    cancelled = true;
    for (RunOptions call : calls) {
      terminate(call);
    }
  }

  public synchronized boolean isCancelled() {
    return cancelled;
  }

  synchronized void attach(RunOptions call) {
    calls.add(call);
    if (cancelled) {
      terminate(call);
    }
  }

  synchronized void detach(RunOptions call) {
    calls.remove(call);
  }

  private static void terminate(RunOptions call) {
    try {
      call.setTerminate(true);
    } catch (OrtException error) {
      throw Failures.ofRun(error);
    }
  }
}
