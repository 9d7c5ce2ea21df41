package onnxbake;

import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What the shared cases of speech leave out: Java's own ways to give audio, and to stop. */
class SpeechTest {
  private final Bundle whisper = Fixtures.bundle("whisper.onnx");

  @Test
  void everyWayToGiveAudioHasTheSameResult() throws IOException {
    SpeechCase clean = SpeechCase.named("16 bits");
    Path path = Fixtures.shared(clean.wav());
    Audio expected = clean.audio();
    float[] floats = new float[expected.samples.remaining()];
    short[] shorts = new short[floats.length];
    for (int at = 0; at < floats.length; at++) {
      floats[at] = expected.samples.get(at);
      shorts[at] = (short) (floats[at] * 32768);
    }
    assertEquals(expected.samples, Audio.of(shorts, 16000, 1).samples);
    try (var stream = Files.newInputStream(path)) {
      assertEquals(expected.samples, Audio.fromWav(stream).samples);
    }
    long[] ids = whisper.transcribe(expected).outputIds();
    assertArrayEquals(ids, whisper.transcribe(floats).outputIds());
    assertArrayEquals(ids, whisper.transcribe(path.toString()).outputIds());
  }

  @Test
  void aBadArgumentIsNamed(@TempDir Path folder) throws IOException {
    Path huge = folder.resolve("huge.wav");
    Files.copy(Fixtures.shared(SpeechCase.named("no length, as 0").wav()), huge);
    try (var file = new RandomAccessFile(huge.toFile(), "rw")) {
      file.setLength(5L << 30);
    }
    assertFails(InputException.class, "split it", () -> whisper.transcribe(huge.toString()));
    assertFails(InputException.class, "cannot read no.wav", () -> whisper.transcribe("no.wav"));
    assertFails(InputException.class, "not be null", () -> whisper.transcribe((Audio) null));
    assertFails(BundleException.class, "call Bundle.transcribe", () -> whisper.generate("a"));
  }

  @Test
  void aStreamEndsWhenItIsCancelledOrItsBundleIsClosed() throws IOException {
    Audio audio = SpeechCase.named("several windows").audio();
    var cancellation = new Cancellation();
    var options = new TranscribeOptions().withCancellation(cancellation);
    SegmentStream cancelled = whisper.transcribeStream(audio, options);
    cancellation.cancel();
    assertThrows(CancelledException.class, () -> cancelled.forEachRemaining(it -> {}));
    assertThrows(IllegalStateException.class, cancelled::result);

    Bundle own = Fixtures.open("whisper.onnx");
    SegmentStream orphan = own.transcribeStream(audio, new TranscribeOptions());
    own.close();
    assertThrows(CancelledException.class, () -> orphan.forEachRemaining(it -> {}));
  }
}
