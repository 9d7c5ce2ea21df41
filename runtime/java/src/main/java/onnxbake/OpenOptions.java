package onnxbake;

import static ai.onnxruntime.OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession.SessionOptions;
import java.util.Objects;

/** How a {@link Bundle} is loaded and run. It is immutable: each method returns a changed copy. */
public final class OpenOptions {
  /** Where an open bundle keeps its weights. */
  public enum Weights {
    /**
     * The file is memory-mapped, and ONNX Runtime repacks the matrices for speed. This is the
     * default. The file must not be written to while the bundle is open.
     */
    MAPPED,

    /**
     * As {@link #MAPPED}, but nothing is repacked. It takes the least memory, and is slower. An
     * int4 bundle needs the repacking, and is refused.
     */
    IN_PLACE,

    /**
     * The file is read, and is not needed afterwards. Loading takes over twice its size. The data
     * file of a bundle over 2 GB is still mapped.
     */
    COPIED
  }

  /** Changes ONNX Runtime's options. */
  @FunctionalInterface
  public interface SessionSetup {
    /** Changes {@code options}, which the bundle owns and closes. */
    void apply(SessionOptions options) throws OrtException;
  }

  static final String NO_PREPACKING = "session.disable_prepacking";

  private static final int MAX_THREADS = 1024;
  private static final int MAX_GATHERED_TEXTS = 1024;
  private static final long LEAST_DEFAULT_CACHE_BYTES = 256L << 20;
  private static final SessionSetup NO_SETUP = options -> {};

  final Weights weights;

  /** The most texts that concurrent calls are gathered to. With 1, none are gathered. */
  final int gatheredTexts;

  final boolean checksContent;
  final boolean keepsTelemetry;

  /** With 0, ONNX Runtime takes one thread for each core. */
  private final int threads;

  private final SessionSetup setup;

  /** It is null if the size of the bundle decides. */
  private final Long promptCacheBytes;

  /** Every core, mapped weights, a checked file, no telemetry, and no gathering of calls. */
  public OpenOptions() {
    this(0, Weights.MAPPED, 1, NO_SETUP, true, false, null);
  }

  private OpenOptions(
      int threads,
      Weights weights,
      int gatheredTexts,
      SessionSetup setup,
      boolean checksContent,
      boolean keepsTelemetry,
      Long promptCacheBytes) {
    this.promptCacheBytes = promptCacheBytes;
    this.threads = threads;
    this.weights = weights;
    this.gatheredTexts = gatheredTexts;
    this.setup = setup;
    this.checksContent = checksContent;
    this.keepsTelemetry = keepsTelemetry;
  }

  /** A call may use this many cores. */
  public OpenOptions withThreads(int threads) {
    checkRange("threads", threads, MAX_THREADS);
    return new OpenOptions(
        threads, weights, gatheredTexts, setup, checksContent, keepsTelemetry, promptCacheBytes);
  }

  /** Where the weights are kept, which trades memory for speed. */
  public OpenOptions withWeights(Weights weights) {
    Objects.requireNonNull(weights, "weights");
    return new OpenOptions(
        threads, weights, gatheredTexts, setup, checksContent, keepsTelemetry, promptCacheBytes);
  }

  /**
   * Gathers the calls of concurrent threads into batches of at most this many texts. A call waits
   * while an earlier one with the same parameters runs, and then runs with the others that waited.
   * Streams, messages, and calls that have a {@link Cancellation} always run alone.
   */
  public OpenOptions withBatching(int texts) {
    checkRange("batching", texts, MAX_GATHERED_TEXTS);
    return new OpenOptions(
        threads, weights, texts, setup, checksContent, keepsTelemetry, promptCacheBytes);
  }

  /**
   * The most native memory that is kept for {@link GenerateOptions#withPromptCache}. With 0, no
   * prompt is kept. The default is the size of the bundle, and at least 256 MiB.
   */
  public OpenOptions withPromptCacheBytes(long bytes) {
    if (bytes < 0) {
      throw new InputException("the prompt cache must have 0 bytes or more, not " + bytes);
    }
    return new OpenOptions(
        threads, weights, gatheredTexts, setup, checksContent, keepsTelemetry, bytes);
  }

  /**
   * With {@code false}, opening does not read the whole file to compare its checksum. A file that
   * was cut short is still refused.
   */
  public OpenOptions withChecksum(boolean checksContent) {
    return new OpenOptions(
        threads, weights, gatheredTexts, setup, checksContent, keepsTelemetry, promptCacheBytes);
  }

  /**
   * With {@code true}, opening does not turn ONNX Runtime's telemetry off. That is one switch for
   * the whole process, so it stays on only if every bundle is opened so.
   */
  public OpenOptions withTelemetry(boolean keepsTelemetry) {
    return new OpenOptions(
        threads, weights, gatheredTexts, setup, checksContent, keepsTelemetry, promptCacheBytes);
  }

  /**
   * Lets {@code setup} change ONNX Runtime's options, after the library has set its own. An
   * execution provider on which the bundle's checks of its inputs do not hold is refused.
   */
  public OpenOptions withSessionOptions(SessionSetup setup) {
    Objects.requireNonNull(setup, "setup");
    return new OpenOptions(
        threads, weights, gatheredTexts, setup, checksContent, keepsTelemetry, promptCacheBytes);
  }

  long promptCacheBytes(long bundleBytes) {
    return promptCacheBytes != null
        ? promptCacheBytes
        : Math.max(bundleBytes, LEAST_DEFAULT_CACHE_BYTES);
  }

  boolean hasSetup() {
    return setup != NO_SETUP;
  }

  void applyTo(SessionOptions options) throws OrtException {
    options.setSessionLogLevel(ORT_LOGGING_LEVEL_FATAL); // Errors are thrown, and need no log.
    options.setIntraOpNumThreads(threads);
    options.setMemoryPatternOptimization(false); // It would cache a plan for each shape.
    if (weights == Weights.IN_PLACE) {
      options.addConfigEntry(NO_PREPACKING, "1");
    }
    try {
      setup.apply(options);
    } catch (OrtException error) {
      String problem = "ONNX Runtime refused what withSessionOptions set";
      throw new InputException(problem + ": " + error.getMessage(), error);
    }
  }

  private static void checkRange(String name, int value, int most) {
    if (value < 1 || value > most) {
      throw new InputException(name + " must be from 1 to " + most + ", not " + value);
    }
  }
}
