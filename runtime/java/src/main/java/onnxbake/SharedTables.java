package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.InputStream;
import java.util.Scanner;

/** The JSON files of all wrappers, which the build copies from {@code runtime/python/opening}. */
final class SharedTables {
  private SharedTables() {}

  static String read(String name) {
    // The name is absolute, so that it holds when R8 has moved this class to another package.
    InputStream stream = SharedTables.class.getResourceAsStream("/onnxbake/" + name);
    if (stream == null) {
      String problem = "onnxbake lacks its resource onnxbake/" + name;
      throw new BundleException(problem + ": keep that file when you repackage the jar");
    }
    try (Scanner scanner = new Scanner(stream, UTF_8.name())) {
      return scanner.useDelimiter("\\A").next();
    }
  }
}
