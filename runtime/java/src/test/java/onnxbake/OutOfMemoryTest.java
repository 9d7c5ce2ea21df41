package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;
import static onnxbake.Fixtures.BRIEF;
import static onnxbake.Fixtures.ENDLESS;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.RandomAccessFile;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Native memory really runs out here, in a JVM whose address space util-linux's prlimit caps. */
@EnabledOnOs(OS.LINUX)
class OutOfMemoryTest {
  @Test
  void theErrorSaysSoAndNamesWhatToLower(@TempDir Path folder) throws Exception {
    Path small = Fixtures.shared("t5.onnx");
    Path large = folder.resolve("large.onnx");
    writeEnlarged(small, large);
    String java = ProcessHandle.current().info().command().orElseThrow();
    String classes = System.getProperty("java.class.path");
    // With no compiler and no collector threads, the JVM itself needs no more memory meanwhile.
    var command =
        new ProcessBuilder(
            java,
            "-Xint",
            "-XX:+UseSerialGC",
            "-cp",
            classes,
            Capped.class.getName(),
            small.toString(),
            large.toString());
    command.environment().put("MALLOC_ARENA_MAX", "1"); // Other arenas hold space in reserve.
    var process = command.redirectError(Redirect.INHERIT).start();
    assertEquals(
        List.of(
            "out of memory while loading "
                + large
                + ": bake with a lower --precision, use a smaller model, or allow more memory",
            "out of memory in this call: give fewer or shorter texts, or lower max_input_length, max_new_tokens, num_beams or num_return_sequences",
            "still works: true"),
        new String(process.getInputStream().readAllBytes(), UTF_8).lines().toList());
  }

  /** The same bundle with a {@code doc_string} of 1 GiB, which is a hole in the file. */
  private static void writeEnlarged(Path bundle, Path target) throws Exception {
    try (var file = new RandomAccessFile(target.toFile(), "rw")) {
      file.write(new byte[] {0x32, (byte) 0x80, (byte) 0x80, (byte) 0x80, (byte) 0x80, 0x04});
      file.seek(file.getFilePointer() + (1 << 30));
      file.write(Files.readAllBytes(bundle));
    }
  }

  static final class Capped {
    private static final long SPARE_BYTES = 32 << 20;

    public static void main(String[] paths) throws Exception {
      try (Bundle bundle = Bundle.open(paths[0], 1)) {
        String before = bundle.generate("a", BRIEF);
        printErrorUnderCap(() -> Bundle.open(paths[1], 1));
        printErrorUnderCap(
            () -> bundle.generate("a ".repeat(8000), ENDLESS.withMaxInputLength(8000)));
        System.out.println("still works: " + before.equals(bundle.generate("a", BRIEF)));
      }
    }

    private static void printErrorUnderCap(Runnable work) throws Exception {
      String status = Files.readString(Path.of("/proc/self/status"));
      var size = Pattern.compile("VmSize:\\s*(\\d+)").matcher(status).results().findAny();
      cap(String.valueOf(Long.parseLong(size.orElseThrow().group(1)) * 1024 + SPARE_BYTES));
      try {
        work.run();
      } catch (BundleException error) {
        System.out.println(error.getMessage());
      }
      cap("unlimited");
    }

    private static void cap(String bytes) throws Exception {
      String pid = "--pid=" + ProcessHandle.current().pid();
      if (new ProcessBuilder("prlimit", pid, "--as=" + bytes + ":").start().waitFor() != 0) {
        throw new IllegalStateException("prlimit failed");
      }
    }
  }
}
