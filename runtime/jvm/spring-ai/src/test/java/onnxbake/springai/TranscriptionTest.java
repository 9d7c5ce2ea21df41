package onnxbake.springai;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.TranscribeOptions;
import onnxbake.Transcript;
import org.junit.jupiter.api.Test;
import org.springframework.ai.audio.transcription.AudioTranscriptionPrompt;
import org.springframework.ai.audio.transcription.TranscriptionModel;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.FileSystemResource;

class TranscriptionTest {
  private static final Bundle WHISPER = Bundle.open(Tiny.path("whisper.onnx"), 1);
  private static final FileSystemResource WAV = new FileSystemResource(Tiny.path("speech/0.wav"));

  private final TranscriptionModel model = new OnnxbakeTranscriptionModel(WHISPER);

  @Test
  void itGivesTheBundlesTextForAFileOrBytes() throws IOException {
    String expected = WHISPER.transcribe(WAV.getPath()).text();
    assertThat(model.transcribe(WAV)).isEqualTo(expected).isNotEmpty();
    assertThat(model.transcribe(new ByteArrayResource(WAV.getContentAsByteArray())))
        .isEqualTo(expected);
  }

  @Test
  void itStreamsTheSegments() {
    var options = new TranscribeOptions().withTimestamps(true);
    var expected =
        WHISPER.transcribe(WAV.getPath(), options).segments().stream().map(it -> it.text() + " ");
    var found = model.streamTranscribe(WAV, new OnnxbakeTranscriptionOptions(options));
    assertThat(found.collectList().block()).isEqualTo(expected.toList()).isNotEmpty();
  }

  @Test
  void itNamesWhatItCannotDo() {
    assertThatThrownBy(() -> model.transcribe(WAV, () -> "whisper-1"))
        .hasMessageContaining("the model whisper-1");
    assertThatThrownBy(
            () -> model.streamTranscribe(new ByteArrayResource(new byte[99])).blockLast())
        .hasMessageContaining("ffmpeg");
  }

  @Test
  void theOptionsOfACallComeBeforeTheProperties() {
    String prefix = "spring.ai.onnxbake.transcription.";
    var german = new TranscribeOptions().withLanguage("de");
    var beams = new GenerateOptions().withNumBeams(3);
    var all = german.withTranslate(true).withTimestamps(true).withSearch(beams);
    new ApplicationContextRunner()
        .withConfiguration(AutoConfigurations.of(OnnxbakeAutoConfiguration.class))
        .withPropertyValues(
            prefix + "bundle=" + Tiny.path("whisper.onnx"),
            prefix + "threads=1",
            prefix + "language=es",
            prefix + "translate=true",
            prefix + "timestamps=true",
            prefix + "num-beams=3")
        .run(
            context -> {
              var bean = context.getBean(TranscriptionModel.class);
              assertThat(transcript(bean, new TranscribeOptions()).language()).isEqualTo("es");
              assertThat(transcript(bean, german))
                  .usingRecursiveComparison()
                  .isEqualTo(WHISPER.transcribe(WAV.getPath(), all));
            });
  }

  private static Transcript transcript(TranscriptionModel model, TranscribeOptions options) {
    var prompt = new AudioTranscriptionPrompt(WAV, new OnnxbakeTranscriptionOptions(options));
    return model.call(prompt).getMetadata().get(OnnxbakeTranscriptionModel.TRANSCRIPT);
  }
}
