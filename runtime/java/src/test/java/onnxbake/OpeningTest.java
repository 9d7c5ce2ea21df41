package onnxbake;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession.SessionOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import onnxbake.OpenOptions.Weights;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OpeningTest {
  @TempDir Path folder;

  @Test
  void aMissingFile() {
    assertRefused("is not a file", folder.resolve("none.onnx"));
  }

  @Test
  void aFileThatIsNoModel() throws IOException {
    assertRefused("is no bundle, is damaged", Files.writeString(folder.resolve("a.onnx"), "Hello"));
  }

  @Test
  void aModelThatIsNoBundle() throws IOException {
    assertRefused("an ONNX model but no bundle", edited("\n\bonnxbake", "\n\bsomebody"));
    assertRefused("its metadata is no JSON", edited("{\"format\": 1", "{\"format\"; 1"));
  }

  @Test
  void aNewerFormat() throws IOException {
    assertRefused("newer format 2", edited("{\"format\": 1", "{\"format\": 2"));
  }

  @Test
  void aBadNumberOfThreads() {
    assertFails(InputException.class, "from 1 to 1024, not 0", () -> Bundle.open("t5.onnx", 0));
  }

  @Test
  void aDataFileThatIsMissingOrWrong() throws IOException {
    Path bundle = Files.copy(Fixtures.unusual(), folder.resolve("renamed.onnx"));
    assertRefused("needs unusual.onnx.data beside it", bundle);

    Path copy = folder.resolve("unusual.onnx.data");
    byte[] data = Files.readAllBytes(Fixtures.unusual().resolveSibling(copy.getFileName()));
    Files.write(copy, Arrays.copyOf(data, data.length - 1));
    assertRefused("is cut short", bundle);

    data[data.length - 1] ^= 1;
    Files.write(copy, data);
    assertRefused("belongs to another bake", bundle);
  }

  @Test
  void aLinkFindsTheDataFileOfItsTarget() throws IOException {
    Path link =
        Files.createSymbolicLink(folder.resolve("link.onnx"), Fixtures.unusual().toAbsolutePath());
    try (var bundle = Fixtures.open(link)) {
      assertEquals(List.of("seed"), bundle.parameters());
      assertEquals("\"format\": 2, \\ é\n", Json.object(bundle.metadata()).get("prefix"));
    }
  }

  @Test
  void theCallersOptionsApplyAndTheOrtFormatOpens() throws OrtException {
    Path converted = folder.resolve("tokens.ort");
    OrtEnvironment.getEnvironment();
    try (var options = new SessionOptions()) {
      options.setOptimizedModelFilePath(converted.toString());
      try (var original = Bundle.open(Fixtures.shared("tokens.onnx").toString(), options);
          var bundle = Fixtures.open(converted)) {
        assertEquals(original.metadata(), bundle.metadata());
        assertTrue(original.tokenize("The bus").length > 1);
        assertArrayEquals(original.tokenize("The bus"), bundle.tokenize("The bus"));
      }
    }
  }

  @Test
  void theKnownFaultsApplyToTheOrtFormatToo() throws IOException {
    Path int4 = Fixtures.shared("int4.onnx");
    String converted = folder.resolve("int4.ort").toString();
    var copying = new OpenOptions().withWeights(Weights.COPIED);
    var saving = copying.withSessionOptions(it -> it.setOptimizedModelFilePath(converted));
    Bundle.open(int4.toString(), saving).close();
    assertFails(
        BundleException.class,
        Faults.of(int4, false, true).orElseThrow(),
        () -> Bundle.open(converted, copying.withWeights(Weights.IN_PLACE)));
  }

  private Path edited(String old, String replacement) throws IOException {
    String bytes = Files.readString(Fixtures.shared("tokens.onnx"), ISO_8859_1);
    String withoutChecksum = bytes.substring(Checksum.HEADER_BYTES).replace(old, replacement);
    return Files.writeString(folder.resolve("a.onnx"), withoutChecksum, ISO_8859_1);
  }

  private static void assertRefused(String words, Path path) {
    assertFails(BundleException.class, words, () -> Bundle.open(path.toString()));
  }
}
