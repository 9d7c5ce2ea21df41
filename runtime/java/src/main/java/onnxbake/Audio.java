package onnxbake;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;

/**
 * A recording, for {@link Bundle#transcribe}. The graph mixes its channels and changes its rate.
 *
 * <p>A WAV file may hold integers of 8 to 32 bits, floats, A-law or mu-law. Any other file throws
 * an {@link InputException} with the command that converts it. An instance is immutable.
 */
public final class Audio {
  private static final int MAX_SAMPLES = 500_000_000;

  /** A direct buffer, which each call of ONNX Runtime reads without a copy. */
  final FloatBuffer samples;

  final int samplingRate;
  final int channels;

  /** Takes over a buffer from {@link #allocate} that has been filled. */
  Audio(FloatBuffer samples, int samplingRate, int channels) {
    ((Buffer) samples).flip(); // Android 7 lacks the override that Java 9 added.
    this.samples = samples;
    this.samplingRate = samplingRate;
    this.channels = channels;
  }

  /** Copies samples from -1 to 1. Those of several channels take turns. */
  public static Audio of(float[] samples, int samplingRate, int channels) {
    FloatBuffer copy = allocate(given(samples).length, "the audio").put(samples);
    return new Audio(copy, samplingRate, channels);
  }

  /** Copies samples of 16 bits, such as Android's {@code AudioRecord} gives. */
  public static Audio of(short[] samples, int samplingRate, int channels) {
    FloatBuffer scaled = allocate(given(samples).length, "the audio");
    for (short sample : samples) {
      scaled.put(sample / 0x1p15f);
    }
    return new Audio(scaled, samplingRate, channels);
  }

  /** Reads the WAV file at {@code path}, which is not needed afterwards. */
  public static Audio fromWav(String path) {
    try (RandomAccessFile file = new RandomAccessFile(given(path), "r")) {
      Wav.Source source =
          (at, bytes, count) -> {
            file.seek(at);
            file.readFully(bytes, 0, count);
          };
      return new Wav(source, file.length(), path).read();
    } catch (IOException error) {
      throw unreadable(path, error);
    }
  }

  public static Audio fromWav(byte[] file) {
    Wav.Source source = (at, bytes, count) -> System.arraycopy(file, (int) at, bytes, 0, count);
    try {
      return new Wav(source, given(file).length, "the audio").read();
    } catch (IOException error) {
      throw unreadable("the audio", error);
    }
  }

  /** Reads a WAV file to the end of the stream, and leaves that open. */
  public static Audio fromWav(InputStream stream) {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    byte[] block = new byte[1 << 16];
    try {
      for (int count = given(stream).read(block); count >= 0; count = stream.read(block)) {
        file.write(block, 0, count);
      }
    } catch (IOException error) {
      throw unreadable("the audio", error);
    }
    return fromWav(file.toByteArray());
  }

  /** Returns an empty buffer for the samples of the recording {@code name}. */
  static FloatBuffer allocate(long samples, String name) {
    if (samples > MAX_SAMPLES) {
      String command = "ffmpeg -i INPUT -ac 1 -ar 16000 -f segment -segment_time 3600 part%d.wav";
      throw new InputException(
          name + " has more than " + MAX_SAMPLES + " samples: split it with `" + command + "`");
    }
    ByteBuffer bytes = ByteBuffer.allocateDirect((int) samples * Float.BYTES);
    return bytes.order(ByteOrder.nativeOrder()).asFloatBuffer();
  }

  static <T> T given(T audio) {
    if (audio == null) {
      throw new InputException("audio must not be null: give a WAV file or samples");
    }
    return audio;
  }

  private static InputException unreadable(String name, IOException error) {
    return new InputException("cannot read " + name + ": " + error.getMessage(), error);
  }
}
