package onnxbake;

import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.fail;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/** A long list is split into batches. */
class BatchesTest {
  /** Three short texts fill a batch. */
  private static final GenerateOptions WIDE =
      new GenerateOptions().withNumReturnSequences(40).withTopK(0).withMaxNewTokens(4);

  record Texts(long bytes, int count) {}

  /** An entry of batch_sizes.json, which the Python and JavaScript tests read too. */
  record Sizes(
      String name, JsonObject metadata, Map<String, Long> given, List<Texts> texts, int[] sizes) {
    void check() {
      Map<String, Object> values = new HashMap<>();
      given.forEach((parameter, value) -> values.put(parameter, new long[] {value}));
      long[] lengths =
          texts.stream()
              .flatMapToLong(each -> LongStream.generate(each::bytes).limit(each.count))
              .toArray();
      var read = new Metadata(name, metadata.toString(), 1L << 30);
      assertArrayEquals(sizes, sizesOf(new Batches(read, values, () -> Memory.UNKNOWN), lengths));
    }
  }

  @TestFactory
  Stream<DynamicTest> theRuleThatAllWrappersShare() throws IOException {
    String json = Files.readString(Path.of("../../tests/data/batch_sizes.json"));
    return Stream.of(new Gson().fromJson(json, Sizes[].class))
        .map(entry -> dynamicTest(entry.name, entry::check));
  }

  /** With 125 million parameters a token takes 250 kB, and a row has 36 + 64 of them. */
  @Test
  void aBatchTakesAtMostHalfOfTheFreeMemory() {
    String json =
        """
        {"format": 1, "task": "generate", "defaults": {"max_new_tokens": 64}, "precision": "%s",
         "limits": {}, "external_data_bytes": %d}""";
    long[] lengths = LongStream.generate(() -> 36).limit(25).toArray();
    for (var metadata :
        List.of(
            new Metadata("", json.formatted("int8", 0), 125_000_000),
            new Metadata("", json.formatted("int4", 0), 62_500_000),
            new Metadata("", json.formatted("fp32", 499_000_000), 1_000_000))) {
      LongFunction<int[]> sizes =
          free -> sizesOf(new Batches(metadata, Map.of(), () -> free), lengths);
      assertArrayEquals(new int[] {25}, sizes.apply(8_000_000_000L));
      assertArrayEquals(new int[] {10, 10, 5}, sizes.apply(510_000_000));
      assertEquals(25, sizes.apply(0).length);
    }
  }

  @Test
  void theTokenizersMemoryBoundsTheTextsOfAnEncoder() {
    Metadata metadata = Fixtures.bundle("embed.onnx").session.metadata;
    long[] lengths = LongStream.generate(() -> 1 << 14).limit(40).toArray();
    var batches = new Batches(metadata, Map.of(), () -> 512L << 20);
    assertArrayEquals(new int[] {32, 8}, sizesOf(batches, lengths));
  }

  @Test
  void aSmallCallDoesNotAskForTheFreeMemory() {
    Metadata metadata = Fixtures.bundle("embed.onnx").session.metadata;
    var batches = new Batches(metadata, Map.of(), () -> fail("it asked"));
    assertArrayEquals(new int[] {3}, sizesOf(batches, new long[] {10, 900, 0}));
    assertArrayEquals(new int[] {1}, sizesOf(batches, new long[] {1 << 20}));
  }

  @Test
  void theFreeMemoryIsWhatLinuxCallsAvailable(@TempDir Path folder) throws IOException {
    Path file = folder.resolve("meminfo");
    assertEquals(Memory.UNKNOWN, Memory.availableIn(file.toFile()));
    Files.writeString(file, "MemTotal:        3844776 kB\nMemFree:          104532 kB\n");
    assertEquals(Memory.UNKNOWN, Memory.availableIn(file.toFile()));
    Files.writeString(file, "MemAvailable:    3145728 kB\n", StandardOpenOption.APPEND);
    assertEquals(3L << 30, Memory.availableIn(file.toFile()));
  }

  @Test
  void eachTextGetsWhatItGetsAlone() {
    Bundle bundle = Fixtures.bundle("t5.onnx");
    var options = WIDE.withSeed(3);
    List<String> texts = List.of("a", "The bus was late.", "", "明天", "Rain is on its way to us.");
    assertEquals(
        texts.stream().map(text -> outputs(bundle.run(text, options))).toList(),
        bundle.run(texts, options).stream().map(BatchesTest::outputs).toList());
  }

  @Test
  void eachBatchHasItsOwnRandomSeeds() {
    Bundle bundle = Fixtures.bundle("t5.onnx");
    var rows = bundle.run(Collections.nCopies(4, "a"), WIDE);
    assertEquals(4, rows.stream().map(BatchesTest::outputs).distinct().count());
    assertNotEquals(outputs(rows.get(0)), outputs(bundle.run("a", WIDE)));
  }

  @Test
  void moreTextsThanTheGraphTakesAreTokenized() {
    Bundle bundle = Fixtures.bundle("tokens.onnx");
    List<String> texts = IntStream.range(0, 1025).mapToObj(n -> "a ".repeat(n % 7)).toList();
    List<long[]> found = bundle.tokenize(texts);
    List<long[]> seven = bundle.tokenize(texts.subList(0, 7));
    IntStream.range(0, 1025).forEach(row -> assertArrayEquals(seven.get(row % 7), found.get(row)));
  }

  @Test
  void questionsStayWithTheirContexts() {
    Bundle bundle = Fixtures.bundle("answers.onnx");
    List<String> questions = List.of("Who?", "What is it?", "Why?");
    List<String> contexts = List.of("😀 Ada won. 😀", "The bus was late. ".repeat(1300), "😀😀 明天");
    List<Answer> found = bundle.answer(questions, contexts, new AnswerOptions());
    for (int row = 0; row < questions.size(); row++) {
      Answer alone = bundle.answer(questions.get(row), contexts.get(row));
      assertEquals(alone.toString(), found.get(row).toString());
    }
    assertFails(
        InputException.class,
        "question and context must have the same number of rows",
        () -> bundle.answer(questions.subList(0, 2), contexts, new AnswerOptions()));
  }

  private static int[] sizesOf(Batches batches, long[] lengths) {
    return batches.split(lengths).stream().mapToInt(rows -> rows.length).toArray();
  }

  private static List<String> outputs(List<Result> results) {
    return results.stream().map(Result::output).toList();
  }
}
