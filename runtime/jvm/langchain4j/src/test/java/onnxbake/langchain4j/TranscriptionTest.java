package onnxbake.langchain4j;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.langchain4j.data.audio.Audio;
import dev.langchain4j.exception.UnsupportedFeatureException;
import dev.langchain4j.model.audio.AudioTranscriptionModel;
import dev.langchain4j.model.audio.AudioTranscriptionRequest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.TranscribeOptions;
import org.junit.jupiter.api.Test;

class TranscriptionTest {
  private static final String WAV = Bundles.path("speech/0.wav");

  private final Bundle whisper = Bundles.tiny("whisper.onnx");
  private final AudioTranscriptionModel model = new OnnxbakeAudioTranscriptionModel(whisper);

  @Test
  void itGivesTheBundlesTextForBytesOrBase64() throws IOException {
    String encoded = Base64.getEncoder().encodeToString(audio().binaryData());
    assertThat(whisper.transcribe(WAV).text())
        .isNotEmpty()
        .isEqualTo(model.transcribeToText(audio()))
        .isEqualTo(model.transcribeToText(Audio.builder().base64Data(encoded).build()));
  }

  @Test
  void aRequestsOptionsComeBeforeTheDefaults() throws IOException {
    var defaults = new TranscribeOptions().withLanguage("es").withLogprobThreshold(-99);
    defaults = defaults.withSearch(new GenerateOptions().withSeed(1));
    var all = defaults.withLanguage("de").withSearch(new GenerateOptions().withTemperature(2));
    var request = AudioTranscriptionRequest.builder(audio()).language("de").temperature(2.0);
    var response =
        new OnnxbakeAudioTranscriptionModel(whisper, defaults).transcribe(request.build());
    assertThat(response.text())
        .isEqualTo(whisper.transcribe(WAV, all).text())
        .isNotEqualTo(whisper.transcribe(WAV, defaults.withLanguage("de")).text());
  }

  @Test
  void itNamesWhatItCannotDo() throws IOException {
    var prompted = AudioTranscriptionRequest.builder(audio()).prompt("Names: Ada").build();
    assertThatThrownBy(() -> model.transcribe(prompted))
        .isInstanceOf(UnsupportedFeatureException.class)
        .hasMessageContaining("a prompt");
    var linked = Audio.builder().url(Path.of(WAV).toUri()).build();
    assertThatThrownBy(() -> model.transcribeToText(linked)).hasMessageContaining("binaryData");
  }

  private static Audio audio() throws IOException {
    return Audio.builder().binaryData(Files.readAllBytes(Path.of(WAV))).build();
  }
}
