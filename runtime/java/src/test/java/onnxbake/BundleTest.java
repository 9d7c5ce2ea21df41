package onnxbake;

import static onnxbake.Fixtures.BRIEF;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

class BundleTest {
  private static final Bundle T5 = Fixtures.bundle("t5.onnx");

  @Test
  void generateGivesTheOutputOfEachResult() {
    List<String> texts = List.of("The bus was late.", "明天");
    var outputs = T5.run(texts, BRIEF).stream().map(row -> row.get(0).output()).toList();
    assertNotEquals(outputs.get(0), outputs.get(1));
    assertEquals(outputs, T5.generate(texts, BRIEF));
    assertEquals(outputs.get(1), T5.generate(texts.get(1), BRIEF));
  }

  @Test
  void generateDropsNoResultSilently() {
    var two = BRIEF.withNumBeams(2).withNumReturnSequences(2);
    assertFails(InputException.class, "call Bundle.run", () -> T5.generate("a", two));
  }

  @Test
  void eachParameterHasTheOptionOfItsName() throws Exception {
    Tool tool = Tool.of("a", null, "{}");
    Map<Class<?>, Object> values =
        Map.of(
            int.class,
            1,
            long.class,
            1L,
            double.class,
            1.0,
            boolean.class,
            true,
            long[].class,
            new long[] {1},
            String[].class,
            new String[] {"a"},
            Collection.class,
            List.of("a"),
            Grammar.class,
            Grammar.fromJsonSchema("{}"),
            List.class,
            List.of(tool),
            Tool[].class,
            new Tool[] {tool});
    Set<String> names = new HashSet<>();
    for (Method method : GenerateOptions.class.getMethods()) {
      if (method.getName().matches("with(?!Cancellation|.*PromptCache).*")) {
        Object[] value = {values.get(method.getParameterTypes()[0])};
        var options = (GenerateOptions) method.invoke(new GenerateOptions(), value);
        String name = method.getName().substring(4).replaceAll("\\B(?=[A-Z])", "_").toLowerCase();
        assertTrue(Array.getLength(options.arguments.parameters.get(name)) > 0, name);
        names.add(name);
      }
    }
    assertTrue(names.remove("tools")); // They are a part of the prompt.
    assertEquals(Set.copyOf(Fixtures.bundle("tools.onnx").parameters()), names);
  }

  @Test
  void optionsThatNoSharedCaseUsesTakeEffect() {
    var fixed = new GenerateOptions().withMinLength(9).withMaxLength(9).withForcedBosTokenId(33);
    long[] ids = T5.run("a", fixed.withNoRepeatNgramSize(1)).get(0).outputIds();
    assertEquals(33, ids[0]);
    assertEquals(8, Arrays.stream(ids).distinct().count());
    String greedy = T5.generate("a", BRIEF);
    assertEquals(greedy, T5.generate("a", BRIEF.withTemperature(1e6).withDoSample(false)));
    assertEquals(greedy, T5.generate("a", BRIEF.withTemperature(9).withMinP(1)));
    assertEquals(greedy, T5.generate("a", BRIEF.withStop(greedy).withStop()));
  }

  @Test
  void newSessionsDrawNewSamples() {
    var options = BRIEF.withMinNewTokens(12).withTemperature(1e6);
    try (var first = Fixtures.open("portable.onnx");
        var second = Fixtures.open("portable.onnx")) {
      assertNotEquals(first.generate("a", options), second.generate("a", options));
    }
  }

  @Test
  void copiesOfATextDrawTheirOwnSamplesUnlessASeedIsGiven() {
    var options = BRIEF.withMinNewTokens(12).withTemperature(1e6).withTopK(0);
    List<String> copies = Collections.nCopies(130, "a"); // These take two batches.
    assertEquals(copies.size(), new HashSet<>(T5.generate(copies, options)).size());
    assertEquals(1, new HashSet<>(T5.generate(copies, options.withSeed(1))).size());
  }

  @Test
  void theMetadataGivesTheLengthOfTheVectors() {
    assertEquals(5, Fixtures.bundle(Fixtures.own("short-vectors.onnx")).dimensions());
    Bundle released = Fixtures.bundle("released-0.2-embed.onnx");
    assertEquals(released.embed("a").length, released.dimensions());
    assertFails(BundleException.class, "--task embed", T5::dimensions);
  }

  @Test
  void aBakedSeedIsKept() {
    Bundle bundle = Fixtures.bundle(Fixtures.unusual());
    List<String> texts = List.of("a", "The bus was late.", "明天");
    assertEquals(bundle.generate(texts, new GenerateOptions().withSeed(8)), bundle.generate(texts));
    assertNotEquals(
        bundle.generate(texts, new GenerateOptions().withSeed(7)), bundle.generate(texts));
  }

  @Test
  void aCutTextIsLogged() {
    List<String> warnings = new ArrayList<>();
    Logger log = Logger.getLogger("onnxbake");
    log.setFilter(entry -> !warnings.add(entry.getMessage()));
    var oneTextEachBatch = BRIEF.withNumBeams(64);
    T5.generate(List.of("a", "word ".repeat(20)), oneTextEachBatch.withMaxInputLength(8));
    log.setFilter(null);
    assertEquals(
        List.of(
            "the model read only a part of the texts at [1]: shorten it, or raise max_input_length"),
        warnings);
  }

  @Test
  void badTextsAreRefused() {
    assertFails(InputException.class, "text must be valid UTF-8", () -> T5.generate("a\uD83D"));
    assertFails(
        InputException.class,
        "stop must be valid UTF-8",
        () -> T5.generate("a", BRIEF.withStop("\uDE00")));
    assertFails(InputException.class, "text must not be null", () -> T5.generate((String) null));
    String[] ragged = Collections.nCopies(4096, "").toArray(String[]::new);
    ragged[0] = "a".repeat(1 << 20);
    assertFails(
        InputException.class,
        "fewer or shorter rows",
        () -> T5.generate("a", BRIEF.withStop(ragged)));
  }

  @Test
  void stringTensorsRefuseWhatTheyWouldGarble() {
    Bundle bundle = Fixtures.bundle("tokens.onnx");
    assertFails(InputException.class, "bake with --io both", () -> bundle.tokenize("😀"));
    assertFails(InputException.class, "bake with --io both", () -> bundle.tokenize("a\0"));
    assertArrayEquals(new long[0], bundle.tokenize(""));
  }

  @Test
  void aFrozenParameterIsRefusedByName() {
    Bundle bundle = Fixtures.bundle(Fixtures.unusual());
    String words = "max_new_tokens is not a parameter of this bundle (it takes seed)";
    assertFails(InputException.class, words, () -> bundle.generate("a", BRIEF));
  }

  @Test
  void anotherTaskNamesItsMethod() {
    assertFails(BundleException.class, "call Bundle.generate", () -> T5.answer("a", "b"));
    Bundle bundle = Fixtures.bundle("answers.onnx");
    assertFails(BundleException.class, "call Bundle.answer", () -> bundle.tokenize("a"));
  }
}
