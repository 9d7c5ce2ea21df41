package onnxbake;

import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileTime;
import java.util.Arrays;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import onnxbake.OpenOptions.Weights;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Mapped weights, streams, resources and {@link OpenOptions}. */
class LoadingTest {
  private static final String EMBED = "embed.onnx";
  private static final OpenOptions ONE_THREAD = new OpenOptions().withThreads(1);

  @TempDir Path folder;

  @Test
  @EnabledOnOs(OS.LINUX)
  void theFileIsMappedUnlessItIsCopied() throws IOException {
    Path file = Files.copy(Fixtures.shared(EMBED), folder.resolve("my model.onnx"));
    Path link = Files.createSymbolicLink(folder.resolve("link.onnx"), file);
    for (Weights weights : Weights.values()) {
      try (var bundle = Bundle.open(link.toString(), ONE_THREAD.withWeights(weights))) {
        assertWorks(bundle);
        assertEquals(weights != Weights.COPIED, isMapped(folder.toString()), weights.name());
      }
      assertFalse(isMapped(folder.toString()));
    }
  }

  @Test
  void aFileThatIsCutShortIsNotMapped() throws IOException {
    byte[] bytes = Files.readAllBytes(Fixtures.shared(EMBED));
    for (int length : new int[] {0, 1, 5, bytes.length / 2, bytes.length - 1}) {
      Path cut = Files.write(folder.resolve("cut.onnx"), Arrays.copyOf(bytes, length));
      assertNull(mappedModel(cut));
    }
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void aWriteToTheFileIsRefusedAndARenameIsHarmless() throws IOException {
    Path file = Files.copy(Fixtures.shared(EMBED), folder.resolve(EMBED));
    Path sameFile = Files.createLink(folder.resolve("same.onnx"), file);
    try (var bundle = Bundle.open("" + file, ONE_THREAD);
        var other = Bundle.open("" + sameFile, ONE_THREAD)) {
      Path next = Files.writeString(folder.resolve("next.onnx"), "another");
      Files.setLastModifiedTime(next, FileTime.fromMillis(1000));
      Files.move(next, file, StandardCopyOption.REPLACE_EXISTING);
      assertWorks(bundle);

      Files.write(sameFile, new byte[(int) Files.size(sameFile)], StandardOpenOption.WRITE);
      assertFails(BundleException.class, "written to while it was open", () -> other.embed("a"));
      Files.write(sameFile, new byte[0]);
      assertFails(BundleException.class, "written to while it was open", () -> bundle.embed("a"));
    }
  }

  @Test
  void withoutOptionsTheFileIsNotNeededOnceItIsOpen() throws IOException {
    Path file = Files.copy(Fixtures.shared(EMBED), folder.resolve(EMBED));
    try (var plain = Bundle.open("" + file);
        var withThreads = Bundle.open("" + file, 1)) {
      Files.write(file, new byte[0]);
      assertWorks(plain);
      assertWorks(withThreads);
    }
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void aWriteToADataFileIsRefusedEvenWithoutOptions() throws IOException {
    String name = "released-pair.onnx";
    Path file = Files.copy(Fixtures.shared(name), folder.resolve(name));
    Path data = Files.copy(Fixtures.shared(name + ".data"), folder.resolve(name + ".data"));
    try (var bundle = Bundle.open("" + file)) {
      Files.write(data, new byte[0]);
      assertFails(BundleException.class, "written to while", () -> bundle.answer("Who?", "Ada"));
    }
  }

  @Test
  void aStreamLeavesNoFile() throws IOException {
    List<Path> before = temporaryFiles();
    try (var stream = Files.newInputStream(Fixtures.shared(EMBED));
        var bundle = Bundle.open(stream, ONE_THREAD)) {
      assertWorks(bundle);
      assertEquals(-1, stream.read());
    }
    var garbage = new ByteArrayInputStream(new byte[] {1, 2, 3});
    assertFails(BundleException.class, "the stream is no bundle", () -> Bundle.open(garbage));
    try (var twoFiles = Files.newInputStream(Fixtures.unusual())) {
      assertFails(BundleException.class, "in a second file", () -> Bundle.open(twoFiles));
    }
    InputStream closed = InputStream.nullInputStream();
    closed.close();
    assertFails(BundleException.class, "(Stream closed)", () -> Bundle.open(closed));
    assertFails(InputException.class, "must not be null", () -> Bundle.open((InputStream) null));
    assertEquals(before, temporaryFiles());
  }

  @Test
  void aResourceOpensFromAJarAndFromAFolder() throws IOException {
    Path jar = folder.resolve("models.jar");
    try (var zip = new ZipOutputStream(Files.newOutputStream(jar))) {
      zip.putNextEntry(new ZipEntry("models/embed.onnx"));
      Files.copy(Fixtures.shared(EMBED), zip);
    }
    URL[] classpath = {jar.toUri().toURL(), Fixtures.unusual().getParent().toUri().toURL()};
    ClassLoader original = Thread.currentThread().getContextClassLoader();
    try (var loader = new URLClassLoader(classpath)) {
      Thread.currentThread().setContextClassLoader(loader);
      try (var packed = Bundle.openResource("/models/embed.onnx", ONE_THREAD);
          var withDataFile = Bundle.openResource("unusual.onnx", ONE_THREAD)) {
        assertWorks(packed);
        assertEquals(List.of("seed"), withDataFile.parameters());
      }
      assertFails(BundleException.class, "not on the classpath", () -> Bundle.openResource(EMBED));
    } finally {
      Thread.currentThread().setContextClassLoader(original);
    }
  }

  @Test
  void theCallersSessionOptionsApply() {
    Path optimized = folder.resolve("optimized.onnx");
    String path = Fixtures.shared(EMBED).toString();
    var saving = ONE_THREAD.withSessionOptions(it -> it.setOptimizedModelFilePath("" + optimized));
    Bundle.open(path, saving).close();
    assertTrue(Files.exists(optimized));
    var bad = ONE_THREAD.withSessionOptions(it -> it.registerCustomOpLibrary("no-such-library"));
    assertFails(InputException.class, "no-such-library", () -> Bundle.open(path, bad));
  }

  /** Returns the model that ONNX Runtime is given for a whole file, or null if it maps nothing. */
  static byte[] mappedModel(Path path) throws IOException {
    try (var file = FilePart.whole(path.toFile())) {
      return MappedModel.referringTo(file, file.file);
    }
  }

  private static void assertWorks(Bundle bundle) {
    assertArrayEquals(Fixtures.bundle(EMBED).embed("the café"), bundle.embed("the café"), 1e-5f);
  }

  private static boolean isMapped(String path) throws IOException {
    return Files.readString(Path.of("/proc/self/maps")).contains(path);
  }

  private static List<Path> temporaryFiles() throws IOException {
    try (var files = Files.list(Path.of(System.getProperty("java.io.tmpdir")))) {
      return files.filter(it -> it.getFileName().toString().matches("onnxbake\\d+.onnx")).toList();
    }
  }
}
