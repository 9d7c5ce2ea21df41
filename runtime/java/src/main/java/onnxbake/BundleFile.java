package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;

/** A bundle's file, checked and read as far as its metadata before ONNX Runtime sees it. */
final class BundleFile {
  /** The field numbers of ModelProto.metadata_props, and of the two parts of its entries. */
  private static final int METADATA = 14;

  private static final int KEY = 1;
  private static final int VALUE = 2;

  /** No model has more fields at its top level. This ends the walk through any other file. */
  private static final int MAX_FIELDS = 1 << 16;

  private static final int MAX_METADATA_BYTES = 64 << 20;

  /** A file in ONNX Runtime's own format has these bytes after its first four. */
  private static final byte[] ORT_FORMAT = {'O', 'R', 'T', 'M'};

  final File file;

  /** It is null if the file stores none. */
  final Checksum checksum;

  /** It is null for the .ort format, of which only ONNX Runtime can read the metadata. */
  final Metadata metadata;

  private final String name;
  private final long modified;

  /** The cheap checks come first, so that a download that was cut is refused at once. */
  BundleFile(FilePart part, String name, boolean checksContent) throws IOException {
    this.file = part.file;
    this.name = name;
    this.modified = file.lastModified();
    this.checksum = Checksum.storedIn(part);
    if (checksum != null && checksum.size != part.length) {
      throw Failures.ofDamage(name, "it has " + part.length + " bytes instead of " + checksum.size);
    }
    boolean isOrt = isInOrtFormat(part);
    String json = isOrt ? null : metadataJson(part);
    if (checksContent && checksum != null && !checksum.matches(part)) {
      throw Failures.ofChecksum(name);
    }
    this.metadata = isOrt ? null : new Metadata(name, json, part.length);
  }

  /** ONNX Runtime opens the file by its name, which must still lead to what was checked. */
  void checkNotReplaced() {
    if (file.lastModified() != modified) {
      throw new BundleException(name + " was changed while it was being opened: open it again");
    }
  }

  private static boolean isInOrtFormat(FilePart part) throws IOException {
    return part.length >= Integer.BYTES + ORT_FORMAT.length
        && Arrays.equals(part.read(Integer.BYTES, ORT_FORMAT.length), ORT_FORMAT);
  }

  /** Walks through all the top-level fields. Returns null if no entry has our key. */
  private String metadataJson(FilePart part) throws IOException {
    if (part.length == 0) {
      throw Failures.ofDamage(name, "it is empty");
    }
    String json = null;
    try {
      for (WireField field : WireField.of(part).fields(MAX_FIELDS)) {
        if (field.number == METADATA && Metadata.KEY.equals(text(field, KEY))) {
          json = text(field, VALUE);
        }
      }
    } catch (IllegalArgumentException error) {
      throw checksum == null ? Failures.ofNoModel(name) : Failures.ofDamage(name, "it is no model");
    }
    return json;
  }

  private static String text(WireField entry, int number) throws IOException {
    for (WireField part : entry.fields(MAX_FIELDS)) {
      if (part.number == number && part.size() <= MAX_METADATA_BYTES) {
        return new String(part.value(), UTF_8);
      }
    }
    return null;
  }
}
