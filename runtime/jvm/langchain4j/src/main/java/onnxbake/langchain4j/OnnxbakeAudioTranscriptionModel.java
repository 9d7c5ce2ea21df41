package onnxbake.langchain4j;

import dev.langchain4j.model.audio.AudioTranscriptionModel;
import dev.langchain4j.model.audio.AudioTranscriptionRequest;
import dev.langchain4j.model.audio.AudioTranscriptionResponse;
import java.util.Base64;
import java.util.Objects;
import onnxbake.Audio;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.TranscribeOptions;

/** Transcribes a WAV file, with a bundle of the task {@code transcribe}. */
public final class OnnxbakeAudioTranscriptionModel implements AudioTranscriptionModel {
  private final Bundle bundle;
  private final TranscribeOptions defaults;

  public OnnxbakeAudioTranscriptionModel(Bundle bundle) {
    this(bundle, new TranscribeOptions());
  }

  /** A request's language and temperature replace those of the {@code defaults}. */
  public OnnxbakeAudioTranscriptionModel(Bundle bundle, TranscribeOptions defaults) {
    this.bundle = Needs.task(bundle, "transcribe");
    this.defaults = Objects.requireNonNull(defaults, "defaults");
  }

  @Override
  public AudioTranscriptionResponse transcribe(AudioTranscriptionRequest request) {
    if (request.prompt() != null && !request.prompt().isEmpty()) {
      throw Needs.unsupported("a prompt for a transcription", "leave it out");
    }
    TranscribeOptions options = defaults;
    if (request.language() != null) {
      options = options.withLanguage(request.language());
    }
    if (request.temperature() != null) {
      options = options.withSearch(new GenerateOptions().withTemperature(request.temperature()));
    }
    return AudioTranscriptionResponse.from(bundle.transcribe(audio(request), options).text());
  }

  /** No URL is followed, as it may come from a user and name any file or host. */
  private static Audio audio(AudioTranscriptionRequest request) {
    var given = request.audio();
    if (given.binaryData() != null) {
      return Audio.fromWav(given.binaryData());
    }
    if (given.base64Data() != null) {
      return Audio.fromWav(Base64.getMimeDecoder().decode(given.base64Data()));
    }
    throw Needs.unsupported("audio by its URL", "give its binaryData or its base64Data");
  }
}
