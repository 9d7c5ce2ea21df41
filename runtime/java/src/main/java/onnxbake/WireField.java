package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * One protobuf field, as offsets into a file. This is enough of the wire format to walk through an
 * ONNX file and skip its weights, and to write a few fields.
 */
final class WireField {
  private static final int VARINT = 0;
  private static final int LENGTH_DELIMITED = 2;

  /** A tag and a length are varints of at most 10 bytes each. */
  private static final int LONGEST_HEAD = 20;

  final int number;

  /** The tag begins at {@code start}, the value at {@code content}, and both end at {@code end}. */
  final long start;

  final long content;
  final long end;

  private final FilePart file;

  private WireField(FilePart file, int number, long start, long content, long end) {
    this.file = file;
    this.number = number;
    this.start = start;
    this.content = content;
    this.end = end;
  }

  /** Returns a field whose value is the whole file. */
  static WireField of(FilePart file) {
    return new WireField(file, 0, 0, 0, file.length);
  }

  /** Returns a field that holds these parts. As for all that is written, its number is under 16. */
  static byte[] encoded(int number, byte[]... parts) {
    byte[] content = joined(parts);
    return joined(head(number, LENGTH_DELIMITED, content.length), content);
  }

  static byte[] encoded(int number, String text) {
    return encoded(number, text.getBytes(UTF_8));
  }

  static byte[] integer(int number, long value) {
    return head(number, VARINT, value);
  }

  static byte[] joined(byte[]... parts) {
    byte[] all = new byte[Arrays.stream(parts).mapToInt(part -> part.length).sum()];
    int at = 0;
    for (byte[] part : parts) {
      System.arraycopy(part, 0, all, at, part.length);
      at += part.length;
    }
    return all;
  }

  /** Returns a tag, and the integer or the length that follows it. */
  private static byte[] head(int number, int type, long value) {
    ByteArrayOutputStream head = new ByteArrayOutputStream();
    head.write(number << 3 | type);
    long rest = value;
    for (; rest >= 0x80; rest >>= 7) {
      head.write((int) (rest & 0x7F | 0x80));
    }
    head.write((int) rest);
    return head.toByteArray();
  }

  long size() {
    return end - content;
  }

  byte[] value() throws IOException {
    return file.read(content, (int) size());
  }

  /**
   * Returns the fields of the message in this field.
   *
   * @throws IllegalArgumentException if it holds no message, or one with over {@code most} fields
   */
  List<WireField> fields(int most) throws IOException {
    List<WireField> fields = new ArrayList<>();
    for (long at = content; at < end; at = fields.get(fields.size() - 1).end) {
      if (fields.size() == most) {
        throw new IllegalArgumentException("it has too many fields");
      }
      fields.add(fieldAt(at));
    }
    return fields;
  }

  /** The messages that are walked through have no fields of the two fixed-size types. */
  private WireField fieldAt(long at) throws IOException {
    ByteBuffer head = ByteBuffer.wrap(file.read(at, (int) Math.min(LONGEST_HEAD, end - at)));
    long tag = varint(head);
    int number = (int) (tag >>> 3);
    long afterTag = at + head.position();
    long size = varint(head); // In a field of the type VARINT, this is the value itself.
    long afterHead = at + head.position();
    if (number != 0 && (tag & 7) == VARINT) {
      return new WireField(file, number, at, afterTag, afterHead);
    }
    if (number == 0 || (tag & 7) != LENGTH_DELIMITED || size < 0 || size > end - afterHead) {
      throw new IllegalArgumentException("it is no ONNX file, or is damaged or cut short");
    }
    return new WireField(file, number, at, afterHead, afterHead + size);
  }

  private static long varint(ByteBuffer bytes) {
    for (long value = 0, shift = 0; bytes.hasRemaining(); shift += 7) {
      byte next = bytes.get();
      value |= (next & 0x7FL) << shift;
      if (next >= 0) {
        return value;
      }
    }
    throw new IllegalArgumentException("it is cut short");
  }
}
