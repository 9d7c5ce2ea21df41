package onnxbake;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.Collections;
import java.util.Map;

/** Finds and checks the file that holds the weights of a bundle over 2 GB. */
final class DataFile {
  private static final int TAIL = 1 << 14;
  private static final String FIRST_KEY = "\"external_data\": ";
  private static final String CURE = ": copy the two files of one bake together, or bake again";

  private DataFile() {}

  /**
   * Checks the data file, and returns the file to load. That is {@code bundle}, unless it is a
   * symbolic link and the data file is beside its target.
   */
  static File besideItsData(File bundle) throws IOException {
    Map<String, Object> facts = peek(bundle);
    Object name = facts.get("external_data");
    if (!(name instanceof String)) {
      return bundle;
    }
    for (File place : new File[] {bundle, bundle.getCanonicalFile()}) {
      File data = new File(place.getParentFile(), (String) name);
      if (data.isFile()) {
        check(data, bundle, facts);
        return place;
      }
    }
    throw new BundleException(bundle + " needs " + name + " beside it, which is missing" + CURE);
  }

  /** Whether the bundle keeps its weights in a data file. */
  static boolean isNeededBy(File bundle) throws IOException {
    return peek(bundle).get("external_data") instanceof String;
  }

  /** Returns the data file beside a bundle that needs one. */
  static File of(File bundle) throws IOException {
    return new File(bundle.getParentFile(), (String) peek(bundle).get("external_data"));
  }

  /** Returns the metadata about the data file, which a bake writes at the bundle's very end. */
  private static Map<String, Object> peek(File bundle) throws IOException {
    String tail = tail(bundle);
    try {
      return Json.object("{" + tail.substring(Math.max(tail.lastIndexOf(FIRST_KEY), 0)));
    } catch (IllegalArgumentException error) {
      return Collections.emptyMap();
    }
  }

  private static void check(File data, File bundle, Map<String, Object> facts) throws IOException {
    long expected = ((Double) facts.get("external_data_bytes")).longValue();
    if (data.length() < expected) {
      String sizes = data.length() + " bytes instead of " + expected;
      throw new BundleException(data + " is cut short or of another bake (" + sizes + ")" + CURE);
    }
    if (data.length() > expected
        || !tail(data).endsWith((String) facts.get("external_data_stamp"))) {
      throw new BundleException(data + " belongs to another bake than " + bundle + CURE);
    }
  }

  private static String tail(File file) throws IOException {
    try (RandomAccessFile reader = new RandomAccessFile(file, "r")) {
      byte[] tail = new byte[(int) Math.min(reader.length(), TAIL)];
      reader.seek(reader.length() - tail.length);
      reader.readFully(tail);
      return new String(tail, ISO_8859_1);
    }
  }
}
