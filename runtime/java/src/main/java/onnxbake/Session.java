package onnxbake;

import static ai.onnxruntime.OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.OrtSession.RunOptions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Function;
import java.util.function.Supplier;

/** An ONNX Runtime session that any thread may close at any time. */
final class Session {
  private static final long FIRST_STATE_LIMIT_BYTES = 64L << 20;

  final Metadata metadata;
  final Map<String, NodeInfo> inputs;
  final Signature signature;
  final Gatherer gatherer;
  final PromptCache prompts;
  final OpenChains chains = new OpenChains(FIRST_STATE_LIMIT_BYTES);

  /** For each output that is part of the state, the input that takes it in the next call. */
  final Map<String, String> stateInputs = new HashMap<>();

  private final OrtSession session;
  private final Loader loader;

  /** The outputs that are read. They are neither a part of the state nor strings with a twin. */
  private final Set<String> resultNames = new LinkedHashSet<>();

  private final Set<String> namesWithState = new LinkedHashSet<>();

  /** An empty tensor for each input. All calls share these. */
  private final Inputs notGiven;

  private final ReadWriteLock inUse = new ReentrantReadWriteLock();
  private final Cancellation closing = new Cancellation();
  private boolean closed;

  /** {@code loader} owns {@code session}, and closes it. */
  Session(
      OrtSession session, Metadata metadata, Loader loader, int gatheredTexts, PromptCache prompts)
      throws OrtException {
    this.session = session;
    this.loader = loader;
    this.prompts = prompts;
    this.gatherer = new Gatherer(gatheredTexts, metadata.batch("seeds") == 1);
    this.metadata = metadata;
    this.inputs = session.getInputInfo();
    this.signature = new Signature(metadata, inputs.keySet());
    Set<String> outputs = session.getOutputNames();
    for (String name : outputs) {
      if (name.startsWith("next_state.")) {
        stateInputs.put(name, name.substring("next_".length()));
      } else if (!outputs.contains(name + "_utf8")) {
        resultNames.add(name);
      }
    }
    namesWithState.addAll(resultNames);
    namesWithState.addAll(stateInputs.keySet());
    this.notGiven = new Inputs().fillEmpty(inputs);
  }

  /** Runs all the batches of one call. {@link #close} cancels that call, and waits for it. */
  <T> T whileOpen(Supplier<T> call) {
    return whileOpen(call, () -> new BundleException("this bundle is closed: open it again"));
  }

  /** Runs a later call of a stream. If the bundle has been closed, the stream is cancelled. */
  <T> T whileStillOpen(Supplier<T> call) {
    return whileOpen(call, Session::cancelledByClosing);
  }

  private <T> T whileOpen(Supplier<T> call, Supplier<OnnxbakeException> ifClosed) {
    inUse.readLock().lock();
    try {
      if (closing.isCancelled()) {
        throw ifClosed.get();
      }
      return call.get();
    } finally {
      inUse.readLock().unlock();
    }
  }

  /**
   * Runs one batch, and must be called inside {@link #whileOpen}. Its tensors are freed as soon as
   * {@code read} returns.
   */
  <T> T run(Map<String, Object> values, Cancellation cancellation, Function<Outputs, T> read) {
    return runAndRead(values, resultNames, cancellation, read);
  }

  /** Like {@link #run}, but {@code read} gets the next state too. */
  <T> T runAndReadState(
      Map<String, Object> values, Cancellation cancellation, Function<Outputs, T> read) {
    return runAndRead(values, namesWithState, cancellation, read);
  }

  private <T> T runAndRead(
      Map<String, Object> values,
      Set<String> names,
      Cancellation cancellation,
      Function<Outputs, T> read) {
    try (Inputs given = new Inputs();
        OrtSession.Result outputs = run(given.fill(inputs, values).tensors, names, cancellation)) {
      return read.apply(new Outputs(outputs, values));
    } catch (OrtException error) {
      throw cancellation.isCancelled()
          ? new CancelledException("the call was cancelled")
          : failure(error);
    }
  }

  /**
   * Returns all the outputs of one run, with the next state. It must be called inside {@link
   * #whileOpen}, and the caller must close the outputs.
   */
  OrtSession.Result runWithState(Map<String, OnnxTensor> given, Cancellation... cancellations)
      throws OrtException {
    return run(given, namesWithState, cancellations);
  }

  /** Returns our error for a run that failed, and that its caller has not cancelled. */
  OnnxbakeException failure(OrtException error) {
    if (closing.isCancelled()) {
      return cancelledByClosing();
    }
    return Failures.isOutOfMemory(error)
        ? Failures.outOfMemoryInCall(metadata.task, error)
        : Failures.ofRun(error);
  }

  private static CancelledException cancelledByClosing() {
    return new CancelledException("the call was cancelled, because its bundle was closed");
  }

  private OrtSession.Result run(
      Map<String, OnnxTensor> given, Set<String> outputs, Cancellation... cancellations)
      throws OrtException {
    loader.checkUnchanged();
    Map<String, OnnxTensor> feeds = new HashMap<>(notGiven.tensors);
    feeds.putAll(given);
    List<Cancellation> all = new ArrayList<>(Arrays.asList(cancellations));
    all.add(closing);
    try (RunOptions call = new RunOptions()) {
      call.setLogLevel(ORT_LOGGING_LEVEL_FATAL);
      try {
        all.forEach(cancellation -> cancellation.attach(call));
        return session.run(feeds, outputs, call);
      } finally {
        all.forEach(cancellation -> cancellation.detach(call));
      }
    }
  }

  void close() {
    closing.cancel();
    inUse.writeLock().lock();
    try {
      if (!closed) {
        closed = true;
        chains.freeAll();
        prompts.clear();
        notGiven.close();
        loader.close();
      }
    } finally {
      inUse.writeLock().unlock();
    }
  }
}
