package onnxbake;

import static onnxbake.WireField.encoded;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;

/**
 * Lets ONNX Runtime memory-map a bundle's weights, of which it would otherwise hold two copies.
 *
 * <p>ONNX Runtime maps only the tensors that a model marks as external data. So we give it a copy
 * of the model in which each large tensor is a reference back into the bundle's own file, at the
 * offset where its bytes already are. {@code mapping.py} does the same.
 */
final class MappedModel {
  /** Tensors under this many bytes stay with the graph, where shape inference can read them. */
  private static final int SMALL = 1 << 14;

  /** A bake aligns every larger tensor to this many bytes, and only aligned tensors are mapped. */
  private static final int ALIGNMENT = 64;

  /** The copy is on the heap. A file that leaves more than this unmapped is loaded by its path. */
  private static final int MAX_COPY_BYTES = 32 << 20;

  /** The field numbers of ModelProto.graph, GraphProto.initializer and TensorProto.raw_data. */
  private static final int[] PATH_TO_DATA = {7, 5, 9};

  private static final int EXTERNAL_DATA = 13;
  private static final int KEY = 1;
  private static final int VALUE = 2;

  /** The encoding of {@code data_location = EXTERNAL}. */
  private static final byte[] IS_EXTERNAL = {14 << 3, 1};

  private final RandomAccessFile file;
  private final String name;
  private long copiedBytes;
  private boolean hasReference;

  private MappedModel(RandomAccessFile file, String name) {
    this.file = file;
    this.name = name;
  }

  /**
   * Returns the serialized model, whose external data is in the folder of {@code bundle}. Returns
   * null if nothing can be mapped, or if the file is no ONNX model. It may still be in another
   * format that ONNX Runtime knows.
   */
  static byte[] referringTo(File bundle) throws IOException {
    try (RandomAccessFile file = new RandomAccessFile(bundle, "r")) {
      MappedModel model = new MappedModel(file, bundle.getName());
      byte[] copy = model.rewritten(WireField.of(file), 0);
      return model.hasReference ? copy : null;
    } catch (IllegalArgumentException error) {
      return null;
    }
  }

  /** Returns the fields of {@code message}, which is {@code depth} steps along the path. */
  private byte[] rewritten(WireField message, int depth) throws IOException {
    ByteArrayOutputStream copy = new ByteArrayOutputStream();
    for (WireField field : message.fields(Integer.MAX_VALUE)) {
      boolean isOnThePath = field.number == PATH_TO_DATA[depth] && field.size() >= SMALL;
      if (isOnThePath && depth + 1 < PATH_TO_DATA.length) {
        copy.write(encoded(field.number, rewritten(field, depth + 1)));
      } else if (isOnThePath && field.content % ALIGNMENT == 0) {
        hasReference = true;
        copy.write(IS_EXTERNAL);
        copy.write(entry("location", name));
        copy.write(entry("offset", Long.toString(field.content)));
        copy.write(entry("length", Long.toString(field.size())));
      } else {
        copy.write(whole(field));
      }
    }
    return copy.toByteArray();
  }

  private byte[] whole(WireField field) throws IOException {
    copiedBytes += field.end - field.start;
    if (copiedBytes > MAX_COPY_BYTES) {
      throw new IllegalArgumentException("too much of it cannot be mapped");
    }
    byte[] bytes = new byte[(int) (field.end - field.start)];
    file.seek(field.start);
    file.readFully(bytes);
    return bytes;
  }

  private static byte[] entry(String key, String value) {
    return encoded(EXTERNAL_DATA, encoded(KEY, key), encoded(VALUE, value));
  }
}
