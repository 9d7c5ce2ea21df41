package onnxbake;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static onnxbake.Fixtures.assertFails;
import static onnxbake.WireField.encoded;
import static onnxbake.WireField.integer;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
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

/** Bundles that lie within another file, as an asset does in an APK. */
@Tag("runtimes")
class EntryTest {
  private static final Path EMBED = Fixtures.shared("embed.onnx");
  private static final OpenOptions MAPPED = new OpenOptions().withThreads(1);

  @TempDir Path folder;

  record Entry(Path archive, long offset, long length) {
    Bundle open(OpenOptions options) {
      return Bundle.open(archive.toString(), offset, length, options);
    }

    /** Returns null unless some weights are mapped. */
    byte[] mappedModel() throws IOException {
      try (var part = FilePart.of(archive.toFile(), offset, length)) {
        return MappedModel.referringTo(part, part.file);
      }
    }
  }

  @Test
  void anEntryGivesTheSameBitsAsItsFileAtAnyOffset() throws IOException {
    float[] expected = Fixtures.bundle(EMBED).embed("the café");
    for (int offset : new int[] {0, 68, 4099}) {
      Entry entry = entry(EMBED, offset);
      assertEquals(offset % 4 == 0, entry.mappedModel() != null);
      for (Weights weights : List.of(Weights.MAPPED, Weights.COPIED)) {
        try (var bundle = entry.open(MAPPED.withWeights(weights))) {
          assertArrayEquals(expected, bundle.embed("the café"));
        }
      }
    }
  }

  @Test
  void quantizedWeightsNeedNoMoreAlignmentThanAnApkGives() throws IOException {
    try (var bundle = entry(Fixtures.shared("int4.onnx"), 68).open(MAPPED)) {
      Case.named("int4: greedy").check(bundle);
    }
  }

  /** A name of 48 bytes puts the tensor's data at byte 64 of the model. */
  @Test
  void valuesOfEightBytesAreMappedOnlyAtAMultipleOfEight() throws IOException {
    byte[] data = encoded(9, new byte[1 << 14]);
    byte[] tensor = encoded(5, integer(2, TrialModel.INT64), encoded(8, "x".repeat(48)), data);
    Path model = Files.write(folder.resolve("model.onnx"), encoded(7, tensor));
    assertTrue(
        new String(entry(model, 8).mappedModel(), ISO_8859_1).contains("offset\u0012\u000272"));
    assertNull(entry(model, 4).mappedModel());
  }

  @Test
  void theOrtFormatOpensAsAnEntry() throws IOException {
    Path converted = folder.resolve("embed.ort");
    var saving =
        MAPPED
            .withWeights(Weights.COPIED)
            .withSessionOptions(it -> it.setOptimizedModelFilePath("" + converted));
    try (var original = Bundle.open("" + EMBED, saving);
        var bundle = entry(converted, 68).open(MAPPED)) {
      assertArrayEquals(original.embed("a"), bundle.embed("a"), 1e-5f);
    }
  }

  @Test
  void aWrongRangeIsRefused() throws IOException {
    Entry entry = entry(EMBED, 68);
    String path = entry.archive.toString();
    long size = Files.size(entry.archive);
    for (long[] range : new long[][] {{-1, 5}, {68, -1}, {68, size}, {1, Long.MAX_VALUE}}) {
      assertFails(
          InputException.class,
          "so it holds no",
          () -> Bundle.open(path, range[0], range[1], MAPPED));
    }
    assertFails(
        BundleException.class,
        "bytes instead of",
        () -> Bundle.open(path, 68, entry.length + 1, MAPPED));
    assertFails(
        BundleException.class,
        "the entry at byte 64 of " + path + " is no bundle",
        () -> Bundle.open(path, 64, entry.length, MAPPED));
  }

  @Test
  void aBundleOfTwoFilesIsRefused() throws IOException {
    Entry entry = entry(Fixtures.shared("released-pair.onnx"), 68);
    assertFails(BundleException.class, "in a second file", () -> entry.open(MAPPED));
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  void onlyAWriteToTheEntryItselfIsRefused() throws IOException {
    Entry entry = entry(EMBED, 68);
    try (var bundle = entry.open(MAPPED)) {
      flip(entry.archive, entry.offset - 1);
      flip(entry.archive, entry.offset + entry.length);
      assertEquals(bundle.dimensions(), bundle.embed("a").length);
      flip(entry.archive, entry.offset + entry.length - 1);
      assertFails(BundleException.class, "was written to", () -> bundle.embed("a"));
    }
  }

  /** The bundle gets other bytes before it and after it. */
  private Entry entry(Path bundle, int offset) throws IOException {
    byte[] content = Files.readAllBytes(bundle);
    byte[] all = new byte[offset + content.length + 100];
    Arrays.fill(all, (byte) 0x7F);
    System.arraycopy(content, 0, all, offset, content.length);
    Path archive = Files.write(Files.createTempFile(folder, "app", ".apk"), all);
    return new Entry(archive, offset, content.length);
  }

  private static void flip(Path path, long offset) throws IOException {
    DamageTest.flip(path, offset);
    Files.setLastModifiedTime(path, FileTime.fromMillis(offset * 1000));
  }
}
