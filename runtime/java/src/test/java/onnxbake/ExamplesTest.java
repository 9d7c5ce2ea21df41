package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.PrintStream;
import java.lang.ProcessBuilder.Redirect;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/** Compiles and runs the examples, and the calls that {@code onnxbake inspect} prints. */
class ExamplesTest {
  private static final String TEXT = "😀 The bus was late. 明\0";
  private static final GenerateOptions BEAMS = new GenerateOptions().withNumBeams(4);

  @TempDir Path folder;

  @TestFactory
  Stream<DynamicTest> thePrintedCallGivesWhatPythonsGives() {
    return Stream.of("t5", "answers", "tokens", "unusual", "chat-int8", "entities", "whisper")
        .map(
            name ->
                dynamicTest(
                    name,
                    () -> {
                      String expected = Files.readString(Fixtures.own(name + "/printed.txt"));
                      assertEquals(expected, printed(Fixtures.own(name + "/Call.java")));
                    }));
  }

  @Test
  void raw() throws Exception {
    assertEquals(generated("t5.onnx", TEXT, BEAMS), example("Raw", "t5.onnx", TEXT));
  }

  /** DJL fails to start in a process that has already used ONNX Runtime. */
  @Test
  void djl() throws Exception {
    compile(Path.of("examples", "Djl.java"));
    String java = ProcessHandle.current().info().command().orElseThrow();
    String classes = folder + File.pathSeparator + System.getProperty("java.class.path");
    String bundle = Fixtures.shared("t5.onnx").toString();
    var process =
        new ProcessBuilder(
                java,
                "-Dfile.encoding=UTF-8",
                "-Dstdout.encoding=UTF-8",
                "-cp",
                classes,
                "Djl",
                bundle,
                "The bus was late.")
            .redirectError(Redirect.INHERIT)
            .start();
    String printed = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertEquals(0, process.waitFor());
    assertEquals(generated("t5.onnx", "The bus was late.", BEAMS), printed);
  }

  @Test
  void summarize() throws Exception {
    String file = Files.writeString(folder.resolve("article.txt"), TEXT).toString();
    var options = BEAMS.withMaxNewTokens(60);
    assertEquals(
        generated("pegasus.onnx", TEXT, options), example("Summarize", "pegasus.onnx", file));
  }

  @Test
  void chat() throws Exception {
    var options = new GenerateOptions().withMaxNewTokens(40);
    try (var talk = Fixtures.bundle(Fixtures.CHAT).conversation(options)) {
      String expected = talk.send(TEXT) + "\n" + talk.send("And?") + "\n";
      assertEquals(expected, example("Chat", Fixtures.CHAT, TEXT, "And?"));
    }
  }

  /** The tiny model knows nothing, so only the grammar can make its answer fit the record. */
  @Test
  void ticket() throws Exception {
    String printed = example("Ticket", "chat-portable.onnx", "I was charged twice.");
    String record = "(?s)Triage\\[category=(billing|bug|account|shipping), urgent=\\w+, .*]\n";
    assertTrue(printed.matches(record), printed);
  }

  @Test
  void ask() throws Exception {
    String expected = Files.readString(Fixtures.own("answers/printed.txt"));
    assertEquals(expected, example("Ask", "answers.onnx", "Who won?", "The race was won by Ada."));
  }

  /** Every note is a hit, since there are few. So the reranker alone decides their order. */
  @Test
  void search() throws Exception {
    Path notes = Files.createDirectory(folder.resolve("notes"));
    Files.write(notes.resolve("photo.jpg"), new byte[] {(byte) 0xFF});
    List<String> texts = List.of("a", "the café", "明天 😀", "Who is it?");
    for (int at = 0; at < texts.size(); at++) {
      Files.writeString(notes.resolve(at + ".md"), texts.get(at));
    }
    float[] scores = Fixtures.bundle("rerank-int8.onnx").rerank("Who?", texts);
    String expected =
        Stream.of(0, 1, 2, 3)
            .sorted(Comparator.comparingDouble(at -> -scores[at]))
            .limit(3)
            .map(at -> String.format("%.3f %d.md%n", scores[at], at))
            .collect(joining());
    String reranker = Fixtures.shared("rerank-int8.onnx").toString();
    assertEquals(expected, example("Search", "embed.onnx", reranker, notes.toString(), "Who?"));
    assertTrue(Files.readAllLines(Path.of("examples", "Search.java")).size() < 40);
  }

  @Test
  void voicemail() throws Exception {
    String wav = Fixtures.shared(SpeechCase.named("mu-law").wav()).toString();
    Transcript expected =
        Fixtures.bundle("whisper.onnx")
            .transcribe(wav, new TranscribeOptions().withTimestamps(true));
    List<String> lines = example("Voicemail", "whisper.onnx", wav).lines().toList();
    assertTrue(lines.get(0).endsWith(" seconds, in the language " + expected.language()));
    assertTrue(lines.get(1).endsWith(expected.segments().get(0).text()), lines.get(1));
    assertTrue(Files.readAllLines(Path.of("examples", "Voicemail.java")).size() < 30);
  }

  private static String generated(String name, String text, GenerateOptions options) {
    return Fixtures.bundle(name).generate(text, options) + "\n";
  }

  private String example(String name, String... arguments) throws Exception {
    arguments[0] = Fixtures.shared(arguments[0]).toString();
    return printed(Path.of("examples", name + ".java"), arguments);
  }

  private void compile(Path source) {
    String[] flags = {
      "-Xlint:all,-path,-options",
      "-Werror",
      "-proc:none",
      "-d",
      folder.toString(),
      source.toString()
    };
    assertEquals(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, flags));
  }

  private String printed(Path source, String... arguments) throws Exception {
    compile(source);
    var printed = new ByteArrayOutputStream();
    PrintStream original = System.out;
    System.setOut(new PrintStream(printed, true, UTF_8));
    try (var loader = new URLClassLoader(new URL[] {folder.toUri().toURL()})) {
      Class<?> program = loader.loadClass(source.getFileName().toString().replace(".java", ""));
      program.getMethod("main", String[].class).invoke(null, (Object) arguments);
    } finally {
      System.setOut(original);
    }
    return printed.toString(UTF_8);
  }
}
