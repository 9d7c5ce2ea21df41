package onnxbake;

import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel.MapMode;

/**
 * An open range of a file, such as an asset that is stored in an APK, or all of the file. The
 * offsets that its methods take count from the start of the range.
 */
final class FilePart implements Closeable {
  final File file;

  /** Where the range begins in the file. */
  final long start;

  final long length;

  private final RandomAccessFile reader;
  private final long fileLength;

  private FilePart(File file, RandomAccessFile reader, long start, long length) throws IOException {
    this.file = file;
    this.reader = reader;
    this.start = start;
    this.length = length;
    this.fileLength = reader.length();
  }

  static FilePart whole(File file) throws IOException {
    RandomAccessFile reader = new RandomAccessFile(file, "r");
    return new FilePart(file, reader, 0, reader.length());
  }

  static FilePart of(File file, long start, long length) throws IOException {
    return new FilePart(file, new RandomAccessFile(file, "r"), start, length);
  }

  boolean isWhole() {
    return start == 0 && length == fileLength;
  }

  /** Whether the file is still as long as it was when it was opened. */
  boolean hasItsLength() throws IOException {
    return reader.length() == fileLength;
  }

  byte[] read(long offset, int count) throws IOException {
    byte[] bytes = new byte[count];
    read(offset, bytes, count);
    return bytes;
  }

  void read(long offset, byte[] target, int count) throws IOException {
    reader.seek(start + offset);
    reader.readFully(target, 0, count);
  }

  /** Returns all the bytes, without a copy on the heap. */
  ByteBuffer mapped() throws IOException {
    return reader.getChannel().map(MapMode.READ_ONLY, start, length);
  }

  @Override
  public void close() throws IOException {
    reader.close();
  }
}
