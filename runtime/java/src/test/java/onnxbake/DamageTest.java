package onnxbake;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtSession.SessionOptions;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Arrays;
import java.util.List;
import onnxbake.OpenOptions.Weights;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Files that were damaged before they were opened, or while they are open. */
@Tag("runtimes")
class DamageTest {
  private static final String EMBED = "embed.onnx";
  private static final String RELEASED = "released-0.2-embed.onnx";
  private static final String MISMATCH = "does not match its checksum: download or copy it again";
  private static final OpenOptions MAPPED = new OpenOptions().withThreads(1);
  private static final OpenOptions UNCHECKED = MAPPED.withChecksum(false);

  @TempDir Path folder;

  @Test
  void everyWayOfOpeningRefusesAFlippedBitUnlessTheChecksumIsSkipped() throws IOException {
    Path file = copy(EMBED);
    flip(file, inWeights(file));
    assertFails(BundleException.class, MISMATCH, () -> Bundle.open("" + file));
    for (Weights weights : Weights.values()) {
      assertRefused(MISMATCH, file, MAPPED.withWeights(weights));
    }
    OrtEnvironment.getEnvironment();
    try (var stream = Files.newInputStream(file);
        var options = new SessionOptions()) {
      assertFails(BundleException.class, MISMATCH, () -> Bundle.open(stream));
      assertFails(BundleException.class, MISMATCH, () -> Bundle.open("" + file, options));
    }
    try (var bundle = Bundle.open("" + file, UNCHECKED)) {
      assertEquals(bundle.dimensions(), bundle.embed("a").length);
    }
  }

  @Test
  void aFlippedBitInADataFileIsRefusedUnlessTheChecksumIsSkipped() throws IOException {
    Path file = Files.copy(Fixtures.unusual(), folder.resolve("unusual.onnx"));
    Path data = folder.resolve("unusual.onnx.data");
    flip(Files.copy(Fixtures.unusual().resolveSibling(data.getFileName()), data), 0);
    assertRefused("unusual.onnx.data is damaged", file, MAPPED);
    try (var bundle = Bundle.open("" + file, UNCHECKED)) {
      assertEquals("generate", bundle.task());
    }
  }

  @Test
  void aCutOrZeroFilledDownloadIsRefusedWithoutItsChecksum() throws IOException {
    for (String name : List.of(EMBED, RELEASED)) {
      byte[] bytes = Files.readAllBytes(Fixtures.shared(name));
      for (int length : new int[] {0, 1, 5, 63, bytes.length / 2, bytes.length - 1}) {
        byte[] cut = Arrays.copyOf(bytes, length);
        for (byte[] content : List.of(cut, Arrays.copyOf(cut, bytes.length))) {
          Path file = Files.write(folder.resolve(name), content);
          assertRefused("download or copy it again", file, UNCHECKED);
        }
      }
    }
  }

  /** Each file ends in a hole of 1 TiB, which nobody could read through. */
  @Test
  @DisabledOnOs(OS.WINDOWS)
  void theSizeAndTheFieldsAreCheckedBeforeAnythingIsRead() throws IOException {
    assertRefused("bytes instead of", enlarged(copy(EMBED)), MAPPED);
    assertRefused("is damaged", enlarged(copy(RELEASED)), MAPPED);
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  void aTouchIsHarmlessAndAnyWriteIsRefused() throws IOException {
    for (String name : List.of(EMBED, RELEASED)) {
      Path file = copy(name);
      long offset = inWeights(file);
      try (var bundle = Bundle.open("" + file, MAPPED)) {
        float[] before = bundle.embed("a");
        Files.setLastModifiedTime(file, FileTime.fromMillis(1000));
        assertEquals(Arrays.toString(before), Arrays.toString(bundle.embed("a")));
        flip(file, offset);
        for (int call = 0; call < 2; call++) {
          assertFails(BundleException.class, "was written to", () -> bundle.embed("a"));
        }
      }
    }
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  void anEmojiInThePathIsBlamedOnlyIfItIsTheCause() throws IOException {
    Path file = Files.createDirectory(folder.resolve("😀")).resolve(RELEASED);
    Files.copy(Fixtures.shared(RELEASED), file);
    Path link = Files.createSymbolicLink(folder.resolve("link.onnx"), file);
    assertRefused("garbles an emoji", file, MAPPED.withWeights(Weights.COPIED));
    assertRefused("garbles an emoji", link, MAPPED);

    String bytes = Files.readString(file, ISO_8859_1);
    Path named = folder.resolve("😀.onnx");
    for (String damaged : List.of(bytes.substring(0, 999), bytes.replace("Gather", "Gathxr"))) {
      for (Path path : List.of(file, named)) {
        Files.writeString(path, damaged, ISO_8859_1);
        var error = assertThrows(BundleException.class, () -> Bundle.open("" + path, MAPPED));
        assertFalse(error.getMessage().contains("emoji"), error.getMessage());
        assertTrue(error.getMessage().contains("is damaged"), error.getMessage());
      }
    }
  }

  private Path copy(String name) throws IOException {
    return Files.copy(Fixtures.shared(name), folder.resolve(name));
  }

  /** Returns the offset of the lowest byte of a weight that is mapped. */
  private static long inWeights(Path file) throws IOException {
    String model = new String(LoadingTest.mappedModel(file), ISO_8859_1);
    return Long.parseLong(model.replaceFirst("(?s).*\\x06offset\\x12.(\\d+).*", "$1"));
  }

  static void flip(Path path, long offset) throws IOException {
    try (var file = new RandomAccessFile(path.toFile(), "rw")) {
      file.seek(offset);
      int value = file.read();
      file.seek(offset);
      file.write(value ^ 1);
    }
  }

  private static Path enlarged(Path path) throws IOException {
    try (var file = new RandomAccessFile(path.toFile(), "rw")) {
      file.setLength(1L << 40);
    }
    return path;
  }

  private static void assertRefused(String words, Path file, OpenOptions options) {
    assertFails(BundleException.class, words, () -> Bundle.open(file.toString(), options));
  }
}
