package onnxbake;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;

/**
 * Reads the samples of a WAV file, as {@code speech/wav.py} does. Mixing and resampling are left to
 * the graph. Android has no {@code javax.sound}, which could otherwise do this.
 */
final class Wav {
  private static final String CONVERT =
      "convert it with `ffmpeg -i INPUT -ac 1 -ar 16000 converted.wav`";
  private static final String RECOVER =
      "recover it with `ffmpeg -ignore_length 1 -i INPUT converted.wav`";
  private static final String JOIN = "join the first ones with `sox a.wav b.wav joined.wav`";

  private static final int PCM = 1;
  private static final int FLOAT = 3;
  private static final int A_LAW = 6;
  private static final int MU_LAW = 7;
  private static final int EXTENSIBLE = 0xFFFE;

  /** A program that writes to a pipe cannot go back to the header. It says 0, or at least this. */
  private static final long UNKNOWN_SIZE = 0x7FFF0000;

  private static final int BLOCK_SAMPLES = 1 << 16;

  /** Fills the first {@code count} bytes of an array from a place in the file. */
  interface Source {
    void read(long at, byte[] bytes, int count) throws IOException;
  }

  private interface Decoder {
    float next(ByteBuffer data);
  }

  private final Source source;
  private final long length;
  private final String name;

  /** The file has {@code length} bytes, and errors call it {@code name}. */
  Wav(Source source, long length, String name) {
    this.source = source;
    this.length = length;
    this.name = name;
  }

  Audio read() throws IOException {
    if (length == 0) {
      throw new InputException(name + " is empty: copy or record it again");
    }
    if (!tagAt(0).equals("RIFF") || !tagAt(8).equals("WAVE")) {
      throw new InputException(name + " is not a plain WAV file: " + CONVERT);
    }
    ByteBuffer form = null;
    long at = 12;
    while (at + 8 <= length && !tagAt(at).equals("data")) {
      if (tagAt(at).equals("fmt ") && sizeAt(at) >= 16) {
        form = bytes(at + 8, 26);
      }
      at = after(at);
    }
    if (at + 8 > length || form == null) {
      throw new InputException(name + " has a damaged WAV header: copy it again");
    }

    int encoding = form.getChar(form.getChar(0) == EXTENSIBLE ? 24 : 0);
    int channels = form.getChar(2);
    int rate = form.getInt(4);
    int frameBytes = form.getChar(12);
    int width = (form.getChar(14) + 7) / 8;
    Decoder decoder = decoder(encoding, width);
    if (decoder == null) {
      throw new InputException(name + " is not in PCM, float, A-law or mu-law: " + CONVERT);
    }
    if (frameBytes == 0 || frameBytes != width * channels || rate <= 0) {
      throw new InputException(name + " has an unusual or damaged WAV header: " + CONVERT);
    }
    long frames = dataSize(at, (long) rate * frameBytes) / frameBytes;
    FloatBuffer samples = Audio.allocate(frames * channels, name);
    for (long next = at + 8; samples.hasRemaining(); ) {
      ByteBuffer block = bytes(next, Math.min(samples.remaining(), BLOCK_SAMPLES) * width);
      while (block.hasRemaining()) {
        samples.put(decoder.next(block));
      }
      next += block.capacity();
    }
    return new Audio(samples, rate, channels);
  }

  /** Returns the bytes of samples. It throws where the header is wrong, as speech would be lost. */
  private long dataSize(long chunk, long bytesPerSecond) throws IOException {
    long size = sizeAt(chunk);
    long present = length - chunk - 8;
    if (size == 0 || (size >= UNKNOWN_SIZE && UNKNOWN_SIZE > present)) {
      return present;
    }
    if (size > present) {
      throw new InputException(name + " is cut short: copy it again, or " + RECOVER);
    }
    long following = after(chunk);
    for (long at = following; isNamed(at); at = after(at)) {
      if (tagAt(at).matches("RIFF|data")) {
        throw new InputException(name + " is several WAV files, end to end: " + JOIN);
      }
    }
    long rest = length - following;
    boolean isChunk = isNamed(following) && sizeAt(following) < rest;
    if (rest > bytesPerSecond / 10 && !isChunk) {
      throw new InputException(name + " has more samples than its header says: " + RECOVER);
    }
    return size;
  }

  /** Returns where the next chunk starts. */
  private long after(long chunk) throws IOException {
    long size = sizeAt(chunk);
    return chunk + 8 + size + size % 2;
  }

  private boolean isNamed(long chunk) throws IOException {
    return tagAt(chunk).matches("[ -~]{4}");
  }

  private String tagAt(long chunk) throws IOException {
    return new String(bytes(chunk, 4).array(), ISO_8859_1);
  }

  private long sizeAt(long chunk) throws IOException {
    return bytes(chunk + 4, 4).getInt() & 0xFFFFFFFFL;
  }

  /** Any bytes beyond the end of the file are zeros. */
  private ByteBuffer bytes(long at, int count) throws IOException {
    byte[] bytes = new byte[count];
    if (at < length) {
      source.read(at, bytes, (int) Math.min(count, length - at));
    }
    return ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
  }

  /** Returns null if samples of this encoding and number of bytes cannot be read. */
  private static Decoder decoder(int encoding, int width) {
    if (encoding == PCM) {
      switch (width) {
        case 1:
          return data -> ((data.get() & 0xFF) - 128) / 0x1p7f;
        case 2:
          return data -> data.getShort() / 0x1p15f;
        case 3:
          return data -> (data.getChar() | data.get() << 16) / 0x1p23f;
        case 4:
          return data -> data.getInt() / 0x1p31f;
        default:
          return null;
      }
    }
    if (encoding == FLOAT && (width == 4 || width == 8)) {
      return width == 4 ? ByteBuffer::getFloat : data -> (float) data.getDouble();
    }
    if (encoding == A_LAW && width == 1) {
      return data -> aLaw(data.get()) / 0x1p15f;
    }
    return encoding == MU_LAW && width == 1 ? data -> muLaw(data.get()) / 0x1p15f : null;
  }

  /** Returns the 16-bit sample of a byte, by the standard G.711. */
  private static int muLaw(byte code) {
    int size = (((~code & 15) * 8 + 132) << (~code >> 4 & 7)) - 132;
    return code < 0 ? size : -size;
  }

  private static int aLaw(byte code) {
    int exponent = (code ^ 0x55) >> 4 & 7;
    int mantissa = (code ^ 0x55) & 15;
    int size = exponent == 0 ? mantissa * 16 + 8 : (mantissa * 16 + 264) << (exponent - 1);
    return code < 0 ? size : -size;
  }
}
