package onnxbake;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.Map;

/** Finds and checks the file that holds the weights of a bundle over 2 GB. */
final class DataFile {
  private static final String CURE = ": copy the two files of one bake together, or bake again";

  final File file;

  /** The file to load. It is the bundle, or the target of its link if the data is beside that. */
  final File model;

  /** It is null for a bundle from before 0.3.0. */
  final Checksum checksum;

  DataFile(BundleFile bundle, boolean checksContent) throws IOException {
    Map<?, ?> facts = bundle.metadata.facts;
    String name = (String) facts.get("external_data");
    boolean isBeside = new File(bundle.file.getParentFile(), name).isFile();
    this.model = isBeside ? bundle.file : bundle.file.getCanonicalFile();
    this.file = new File(model.getParentFile(), name);
    if (!file.isFile()) {
      throw new BundleException(
          bundle.file + " needs " + name + " beside it, which is missing" + CURE);
    }
    long size = ((Double) facts.get("external_data_bytes")).longValue();
    String crc32 = (String) facts.get("external_data_crc32");
    this.checksum = crc32 == null ? null : new Checksum(size, 0, Long.parseLong(crc32, 16));
    try (FilePart reader = FilePart.whole(file)) {
      if (reader.length < size) {
        String sizes = reader.length + " bytes instead of " + size;
        throw new BundleException(file + " is cut short or of another bake (" + sizes + ")" + CURE);
      }
      if (reader.length > size || !endsWith(reader, (String) facts.get("external_data_stamp"))) {
        String problem = " is damaged, or belongs to another bake than ";
        throw new BundleException(file + problem + bundle.file + CURE);
      }
      if (checksContent && checksum != null && !checksum.matches(reader)) {
        throw Failures.ofChecksum(file.getPath());
      }
    }
  }

  static boolean isNeededBy(BundleFile bundle) {
    return bundle.metadata != null && bundle.metadata.facts.get("external_data") instanceof String;
  }

  private static boolean endsWith(FilePart reader, String stamp) throws IOException {
    byte[] tail = reader.read(reader.length - stamp.length(), stamp.length());
    return Arrays.equals(tail, stamp.getBytes(US_ASCII));
  }
}
