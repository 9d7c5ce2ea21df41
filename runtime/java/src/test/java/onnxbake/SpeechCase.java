package onnxbake;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.util.List;

/** An entry of speech.json, whose format tests/support/cases/speech_cases.py explains. */
record SpeechCase(
    String name,
    String bundle,
    String wav,
    String samples,
    JsonObject parameters,
    boolean streams,
    JsonObject transcript,
    double[] positions,
    String error) {
  private static final Gson GSON = new Gson();

  static List<SpeechCase> all() throws IOException {
    String json = Files.readString(Fixtures.shared("speech.json"));
    return List.of(GSON.fromJson(json, SpeechCase[].class));
  }

  static SpeechCase named(String name) throws IOException {
    return all().stream().filter(it -> it.name.equals(name)).findFirst().orElseThrow();
  }

  void check(Bundle opened) {
    if (error != null) {
      assertEquals(error, assertThrows(InputException.class, () -> call(opened)).getMessage());
      return;
    }
    Transcript found = call(opened);
    assertArrayEquals(GSON.fromJson(transcript.get("output_ids"), long[].class), found.outputIds());
    assertEquals(transcript.get("text").getAsString(), found.text());
    assertEquals(transcript.get("language").getAsString(), found.language());
    assertEquals(transcript.get("duration").getAsDouble(), found.duration());
    assertEquals(transcript.get("truncated").getAsBoolean(), found.truncated());
    Case.each(transcript.get("segments"), found.segments(), SpeechCase::same);
  }

  Audio audio() {
    if (wav == null) {
      float[] values = new float[floats().remaining()];
      floats().get(values);
      return Audio.of(values, integer("sampling_rate", 16000), integer("channels", 1));
    }
    Audio audio = Audio.fromWav(bytes(wav));
    if (samples != null) {
      assertEquals(floats(), audio.samples);
    }
    return audio;
  }

  private Transcript call(Bundle opened) {
    if (!streams) {
      return opened.transcribe(audio(), options());
    }
    SegmentStream segments = opened.transcribeStream(audio(), options());
    assertArrayEquals(
        positions, segments.stream().mapToDouble(it -> segments.position()).toArray());
    return segments.result();
  }

  private TranscribeOptions options() {
    TranscribeOptions options = new TranscribeOptions();
    JsonObject search = new JsonObject();
    for (String key : parameters.keySet()) {
      JsonElement value = parameters.get(key);
      switch (key) {
        case "language" -> options = options.withLanguage(value.getAsString());
        case "translate" -> options = options.withTranslate(value.getAsInt() == 1);
        case "timestamps" -> options = options.withTimestamps(value.getAsInt() == 1);
        case "silence_threshold" -> options = options.withSilenceThreshold(value.getAsDouble());
        case "no_speech_threshold" -> options = options.withNoSpeechThreshold(value.getAsDouble());
        case "logprob_threshold" -> options = options.withLogprobThreshold(value.getAsDouble());
        case "sampling_rate", "channels" -> {}
        default -> search.add(key, value);
      }
    }
    return options.withSearch(Case.generateOptions(search));
  }

  private static void same(JsonElement segment, Segment found) {
    JsonObject expected = segment.getAsJsonObject();
    assertEquals(expected.get("text").getAsString(), found.text());
    assertEquals(expected.get("start").getAsDouble(), found.start());
    assertEquals(expected.get("end").getAsDouble(), found.end());
  }

  private int integer(String key, int otherwise) {
    return parameters.has(key) ? parameters.get(key).getAsInt() : otherwise;
  }

  private FloatBuffer floats() {
    return ByteBuffer.wrap(bytes(samples)).order(LITTLE_ENDIAN).asFloatBuffer();
  }

  private static byte[] bytes(String file) {
    try {
      return Files.readAllBytes(Fixtures.shared(file));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
