package onnxbake;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.ZipFile;

/** An APK of the example. The Makefile puts what Android's tools say of it into files beside it. */
record Apk(String path) {
  private static final String ASSET = "assets/chat.onnx";

  /** Opens the asset as the example does. The offset is what zipalign has found. */
  Bundle openAsset(OpenOptions options) {
    try (var zip = new ZipFile(path)) {
      String offset = report("offsets").replaceFirst("(?s).*\\s(\\d+) " + ASSET + ".*", "$1");
      return Bundle.open(path, Long.parseLong(offset), zip.getEntry(ASSET).getSize(), options);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  String report(String name) throws IOException {
    return Files.readString(Path.of(path + "." + name));
  }

  boolean isMapped() throws IOException {
    return Files.readString(Path.of("/proc/self/maps")).contains(path);
  }
}
