package onnxbake;

/**
 * The parameters of {@code transcribe}. What is not set keeps its baked default.
 *
 * <p>It is immutable: each method returns a changed copy. The graph checks the values at the call.
 */
public final class TranscribeOptions {
  final Arguments arguments;

  /** The baked defaults. */
  public TranscribeOptions() {
    this(Arguments.NONE);
  }

  private TranscribeOptions(Arguments arguments) {
    this.arguments = arguments;
  }

  /** Returns these options, and those of {@code defaults} where these set none. */
  public TranscribeOptions over(TranscribeOptions defaults) {
    return new TranscribeOptions(arguments.over(defaults.arguments));
  }

  /** The spoken language, such as {@code de} or {@code german}. The empty string detects it. */
  public TranscribeOptions withLanguage(String code) {
    return with("language", new String[] {code});
  }

  /** Whether to write English, whatever is spoken. */
  public TranscribeOptions withTranslate(boolean translate) {
    return with("translate", new long[] {translate ? 1 : 0});
  }

  /** Whether to divide a short clip into segments, as a recording of over 30 seconds always is. */
  public TranscribeOptions withTimestamps(boolean timestamps) {
    return with("timestamps", new long[] {timestamps ? 1 : 0});
  }

  /** A window that rises by fewer decibels is silent. With 0, none is. */
  public TranscribeOptions withSilenceThreshold(double decibels) {
    return with("silence_threshold", new float[] {(float) decibels});
  }

  /** Drop an unsure window that is likelier than this to hold no speech. */
  public TranscribeOptions withNoSpeechThreshold(double probability) {
    return with("no_speech_threshold", new float[] {(float) probability});
  }

  /** A window with a lower mean log-probability counts as unsure. */
  public TranscribeOptions withLogprobThreshold(double logProbability) {
    return with("logprob_threshold", new float[] {(float) logProbability});
  }

  /**
   * Adds the parameters of the search in each window, as in {@code new
   * GenerateOptions().withNumBeams(5)}. The call refuses one that the bundle does not take.
   */
  public TranscribeOptions withSearch(GenerateOptions search) {
    return new TranscribeOptions(search.arguments.over(arguments));
  }

  /** Lets another thread end the call. */
  public TranscribeOptions withCancellation(Cancellation cancellation) {
    return new TranscribeOptions(arguments.with(cancellation));
  }

  private TranscribeOptions with(String name, Object values) {
    return new TranscribeOptions(arguments.with(name, values));
  }
}
