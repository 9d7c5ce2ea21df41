package onnxbake.springai;

import onnxbake.TranscribeOptions;
import org.springframework.ai.audio.transcription.AudioTranscriptionOptions;

/**
 * The options of one transcription, in the form that Spring AI passes on.
 *
 * @param options those that replace the model's defaults
 */
public record OnnxbakeTranscriptionOptions(TranscribeOptions options)
    implements AudioTranscriptionOptions {
  /** It is null, since a bundle holds one model. */
  @Override
  public String getModel() {
    return null;
  }
}
