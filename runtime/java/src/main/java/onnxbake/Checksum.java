package onnxbake;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.CRC32;

/** The size of a file, and the CRC-32 of its bytes from some offset to its end. */
final class Checksum {
  static final int HEADER_BYTES = 64;

  /** The header is valid protobuf: an IR version, and one entry of metadata. */
  private static final Pattern HEADER =
      Pattern.compile(
          "\\x08\\x0a\\x72\\x3c\\x0a\\x11onnxbake_checksum\\x12\\x27"
              + "crc32=([0-9a-f]{8}) bytes=([0-9]{18})");

  private static final int BUFFER_BYTES = 1 << 16;

  final long size;
  private final long start;
  private final long crc32;

  Checksum(long size, long start, long crc32) {
    this.size = size;
    this.start = start;
    this.crc32 = crc32;
  }

  /** Returns what a bundle's header says, or null for one with no header, as before 0.3.0. */
  static Checksum storedIn(FilePart file) throws IOException {
    byte[] head = file.read(0, (int) Math.min(HEADER_BYTES, file.length));
    Matcher found = HEADER.matcher(new String(head, ISO_8859_1));
    if (!found.matches()) {
      return null;
    }
    long size = Long.parseLong(found.group(2));
    return new Checksum(size, HEADER_BYTES, Long.parseLong(found.group(1), 16));
  }

  /** Reads the whole file. */
  static Checksum of(FilePart file) throws IOException {
    return new Checksum(file.length, 0, crc32(file, 0));
  }

  boolean matches(FilePart file) throws IOException {
    return file.length == size && crc32(file, start) == crc32;
  }

  private static long crc32(FilePart file, long start) throws IOException {
    CRC32 sum = new CRC32();
    byte[] buffer = new byte[BUFFER_BYTES];
    for (long at = start; at < file.length; at += buffer.length) {
      int count = (int) Math.min(buffer.length, file.length - at);
      file.read(at, buffer, count);
      sum.update(buffer, 0, count);
    }
    return sum.getValue();
  }
}
