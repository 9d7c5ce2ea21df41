package onnxbake;

import java.util.Map;

/** The methods of {@link Bundle} for the task {@code transcribe}. */
public abstract class SpeechMethods extends EncoderMethods {
  SpeechMethods(Session session) {
    super(session);
  }

  /** Returns what is said in the WAV file at {@code path}. */
  public Transcript transcribe(String path) {
    return transcribe(path, new TranscribeOptions());
  }

  public Transcript transcribe(String path, TranscribeOptions options) {
    session.signature.checkTask("transcribe");
    return transcribe(Audio.fromWav(path), options);
  }

  /** Returns what is said in samples from -1 to 1, of one channel at 16 kHz. */
  public Transcript transcribe(float[] samples) {
    return transcribe(Audio.of(samples, 16000, 1));
  }

  public Transcript transcribe(Audio audio) {
    return transcribe(audio, new TranscribeOptions());
  }

  /**
   * Returns what is said in a recording of any length. The logger {@code onnxbake} warns if the
   * transcript is {@link Transcript#truncated truncated}.
   */
  public Transcript transcribe(Audio audio, TranscribeOptions options) {
    session.signature.checkTask("transcribe");
    return begin(audio, options.arguments).result();
  }

  /**
   * Returns the segments of {@code transcribe}, 30 seconds of audio at a time. It needs a bundle
   * baked with {@code --with stream}. The first window is done before this returns, so a bad
   * argument is thrown from here.
   */
  public SegmentStream transcribeStream(Audio audio, TranscribeOptions options) {
    session.signature.checkFeature("transcribe", "stream");
    return begin(audio, options.arguments.with("chunk_windows", new long[] {1}));
  }

  private SegmentStream begin(Audio audio, Arguments arguments) {
    Map<String, Object> values = session.signature.parameterValues(arguments);
    values.put("audio", Audio.given(audio).samples);
    values.put("sampling_rate", new long[] {audio.samplingRate});
    values.put("channels", new long[] {audio.channels});
    return new SegmentStream(session, values, arguments.cancellation);
  }
}
