package onnxbake;

import static onnxbake.WireField.encoded;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;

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

  /** The copy is on the heap. A file that leaves more than this unmapped is not mapped at all. */
  private static final int MAX_COPY_BYTES = 32 << 20;

  /** The field numbers of ModelProto.graph, GraphProto.initializer and TensorProto.raw_data. */
  private static final int[] PATH_TO_DATA = {7, 5, 9};

  private static final int DATA_TYPE = 2;

  /** The values of TensorProto.data_type for int64, double and uint64. No other is over 4 bytes. */
  private static final List<Integer> WIDE_TYPES = Arrays.asList(7, 11, 13);

  private static final int EXTERNAL_DATA = 13;
  private static final int KEY = 1;
  private static final int VALUE = 2;

  /** The encoding of {@code data_location = EXTERNAL}. */
  private static final byte[] IS_EXTERNAL = {14 << 3, 1};

  private final FilePart file;
  private final String name;
  private long copiedBytes;
  private boolean hasReference;

  private MappedModel(FilePart file, String name) {
    this.file = file;
    this.name = name;
  }

  /**
   * Returns the serialized model, whose external data is the file of {@code bundle}, under the name
   * of {@code real}. Returns null if nothing can be mapped, or if the file is no ONNX model. It may
   * still be in another format that ONNX Runtime knows.
   */
  static byte[] referringTo(FilePart bundle, File real) throws IOException {
    try {
      MappedModel model = new MappedModel(bundle, real.getName());
      byte[] copy = model.rewritten(WireField.of(bundle), 0);
      return model.hasReference ? copy : null;
    } catch (IllegalArgumentException error) {
      return null;
    }
  }

  /** Returns the fields of {@code message}, which is {@code depth} steps along the path. */
  private byte[] rewritten(WireField message, int depth) throws IOException {
    ByteArrayOutputStream copy = new ByteArrayOutputStream();
    List<WireField> fields = message.fields(Integer.MAX_VALUE);
    for (WireField field : fields) {
      boolean isOnThePath = field.number == PATH_TO_DATA[depth] && field.size() >= SMALL;
      if (isOnThePath && depth + 1 < PATH_TO_DATA.length) {
        copy.write(encoded(field.number, rewritten(field, depth + 1)));
      } else if (isOnThePath && isAligned(field, fields)) {
        hasReference = true;
        copy.write(IS_EXTERNAL);
        copy.write(entry("location", name));
        copy.write(entry("offset", Long.toString(file.start + field.content)));
        copy.write(entry("length", Long.toString(field.size())));
      } else {
        copy.write(whole(field));
      }
    }
    return copy.toByteArray();
  }

  /**
   * An APK aligns its entries to only 4 bytes. That is enough for ONNX Runtime, as long as no value
   * lies at an address that is not a multiple of its size.
   */
  private boolean isAligned(WireField data, List<WireField> tensor) throws IOException {
    int valueBytes = Integer.BYTES;
    for (WireField field : tensor) {
      if (field.number == DATA_TYPE
          && field.size() == 1
          && WIDE_TYPES.contains((int) field.value()[0])) {
        valueBytes = Long.BYTES;
      }
    }
    return data.content % ALIGNMENT == 0 && file.start % valueBytes == 0;
  }

  private byte[] whole(WireField field) throws IOException {
    copiedBytes += field.end - field.start;
    if (copiedBytes > MAX_COPY_BYTES) {
      throw new IllegalArgumentException("too much of it cannot be mapped");
    }
    return file.read(field.start, (int) (field.end - field.start));
  }

  private static byte[] entry(String key, String value) {
    return encoded(EXTERNAL_DATA, encoded(KEY, key), encoded(VALUE, value));
  }
}
