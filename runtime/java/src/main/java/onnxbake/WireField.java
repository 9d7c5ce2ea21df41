package onnxbake;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.ArrayList;
import java.util.List;

/**
 * One protobuf field, as offsets into a file. This is enough of the wire format to walk through an
 * ONNX file and skip its weights.
 */
final class WireField {
  private static final int VARINT = 0;
  private static final int FIXED_64 = 1;
  private static final int LENGTH_DELIMITED = 2;
  private static final int FIXED_32 = 5;

  /** A tag and a length are varints of at most 10 bytes each. */
  private static final int LONGEST_HEAD = 20;

  final int number;

  /** The tag begins at {@code start}, the value at {@code content}, and both end at {@code end}. */
  final long start;

  final long content;
  final long end;

  private final RandomAccessFile file;

  private WireField(RandomAccessFile file, int number, long start, long content, long end) {
    this.file = file;
    this.number = number;
    this.start = start;
    this.content = content;
    this.end = end;
  }

  /** Returns a field whose value is the whole file. */
  static WireField of(RandomAccessFile file) throws IOException {
    return new WireField(file, 0, 0, 0, file.length());
  }

  /** Returns the tag and the length of a string or a message. Its number must be under 16. */
  static byte[] head(int number, long size) {
    ByteArrayOutputStream head = new ByteArrayOutputStream();
    head.write(number << 3 | LENGTH_DELIMITED);
    long rest = size;
    for (; rest >= 0x80; rest >>= 7) {
      head.write((int) (rest & 0x7F | 0x80));
    }
    head.write((int) rest);
    return head.toByteArray();
  }

  long size() {
    return end - content;
  }

  /**
   * Returns the fields of the message in this field.
   *
   * @throws IllegalArgumentException if it holds no message
   */
  List<WireField> fields() throws IOException {
    List<WireField> fields = new ArrayList<>();
    for (long at = content; at < end; at = fields.get(fields.size() - 1).end) {
      fields.add(fieldAt(at));
    }
    return fields;
  }

  private WireField fieldAt(long at) throws IOException {
    byte[] head = new byte[(int) Math.min(LONGEST_HEAD, end - at)];
    file.seek(at);
    file.readFully(head);
    long tag = varint(head, 0);
    int headSize = varintEnd(head, 0);
    long size;
    switch ((int) (tag & 7)) {
      case LENGTH_DELIMITED:
        size = varint(head, headSize);
        headSize = varintEnd(head, headSize);
        break;
      case VARINT:
        size = varintEnd(head, headSize) - headSize;
        break;
      case FIXED_64:
        size = 8;
        break;
      case FIXED_32:
        size = 4;
        break;
      default:
        throw new IllegalArgumentException("it is not an ONNX file");
    }
    if (tag >>> 3 == 0 || size < 0 || size > end - at - headSize) {
      throw new IllegalArgumentException("it is damaged or cut short");
    }
    return new WireField(file, (int) (tag >>> 3), at, at + headSize, at + headSize + size);
  }

  private static long varint(byte[] bytes, int start) {
    long value = 0;
    for (int at = varintEnd(bytes, start) - 1; at >= start; at--) {
      value = value << 7 | bytes[at] & 0x7F;
    }
    return value;
  }

  private static int varintEnd(byte[] bytes, int start) {
    for (int at = start; at < bytes.length; at++) {
      if (bytes[at] >= 0) {
        return at + 1;
      }
    }
    throw new IllegalArgumentException("it is cut short");
  }
}
