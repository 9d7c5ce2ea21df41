package onnxbake;

import static java.util.Collections.nCopies;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** What the shared cases do not show of embed, rerank, classify and entities. */
class EncodersTest {
  private static final Bundle EMBEDDER = Fixtures.bundle("embed.onnx");
  private static final Bundle RERANKER = Fixtures.bundle("rerank-int8.onnx");
  private static final Bundle CLASSIFIER = Fixtures.bundle("classify.onnx");
  private static final Bundle FINDER = Fixtures.bundle("entities.onnx");
  private static final EncoderOptions DEFAULTS = new EncoderOptions();
  private static final List<String> TEXTS = List.of("a", "😀 the 明天 𠮷 b", "the café");
  private static final float TOLERANCE = 1e-5f;

  @Test
  void oneTextGetsWhatItGetsInAList() {
    String text = TEXTS.get(1);
    assertArrayEquals(EMBEDDER.embed(TEXTS).get(1), EMBEDDER.embed(text), TOLERANCE);
    float score = CLASSIFIER.classify(text).score();
    assertEquals(CLASSIFIER.classify(TEXTS).get(1).score(), score, TOLERANCE);
    assertEquals(spans(FINDER.entities(TEXTS).get(1)), spans(FINDER.entities(text)));

    float ofPair = CLASSIFIER.classify(text, "Who?").score();
    assertNotEquals(score, ofPair, TOLERANCE);
    var pairs = CLASSIFIER.classify(TEXTS, nCopies(3, "Who?"), DEFAULTS);
    assertEquals(pairs.get(1).score(), ofPair, TOLERANCE);
    assertArrayEquals(
        RERANKER.rerank(nCopies(3, "Who?"), TEXTS, DEFAULTS), RERANKER.rerank("Who?", TEXTS));
  }

  @Test
  void moreTextsThanTheGraphTakesKeepTheirOrder() {
    List<String> many = IntStream.range(0, 1025).mapToObj(row -> TEXTS.get(row % 3)).toList();
    List<List<Entity>> expected = FINDER.entities(TEXTS);
    assertFalse(expected.get(1).isEmpty());
    List<List<Entity>> found = FINDER.entities(many);
    assertEquals(many.size(), found.size());
    for (int row = 0; row < many.size(); row++) {
      assertEquals(spans(expected.get(row % 3)), spans(found.get(row)));
    }
  }

  @Test
  void aBatchIsBoundedOnlyByItsRowsAndBytes() {
    long[] lengths = LongStream.generate(() -> 1000).limit(1025).toArray();
    var batches =
        new Batches(EMBEDDER.session.metadata, Map.of(), Memory::available).split(lengths);
    assertEquals(List.of(1024, 1), batches.stream().map(rows -> rows.length).toList());
  }

  @Test
  void cutTextsAreLoggedOnceUnlessThereIsAHandler() {
    List<String> texts = new ArrayList<>(nCopies(11, "a b c d e f"));
    texts.set(1, "a");
    var brief = DEFAULTS.withMaxInputLength(5);
    List<Object> reports = new ArrayList<>();
    Logger log = Logger.getLogger("onnxbake");
    log.setFilter(entry -> !reports.add(entry.getMessage()));
    try {
      CLASSIFIER.classify(texts, brief);
      CLASSIFIER.classify("a", brief);
      CLASSIFIER.classify(texts.subList(1, 3), brief.withTruncationHandler(reports::add));
    } finally {
      log.setFilter(null);
    }
    String problem =
        "the model read only a part of the texts at [0, 2, 3, 4, 5, 6, 7, 8] and 2 more";
    assertEquals(List.of(problem + ": shorten it, or raise max_input_length", List.of(1)), reports);
  }

  @Test
  void aCallCanBeCancelled() {
    var cancellation = new Cancellation();
    var options = DEFAULTS.withCancellation(cancellation).withPrompt("passage");
    cancellation.cancel();
    assertThrows(CancelledException.class, () -> EMBEDDER.embed(TEXTS, options));
  }

  @Test
  void textsAreNoParameters() {
    assertEquals(List.of("max_input_length", "prompt"), EMBEDDER.parameters());
    assertEquals(List.of("max_input_length"), RERANKER.parameters());
    assertEquals(List.of("max_input_length"), CLASSIFIER.parameters());
  }

  @Test
  void badArgumentsAreRefusedByName() {
    var refused = InputException.class;
    assertFails(refused, "prompt is not a", () -> FINDER.entities("a", DEFAULTS.withPrompt("a")));
    assertFails(
        refused, "prompt must not be", () -> EMBEDDER.embed("a", DEFAULTS.withPrompt(null)));
    assertFails(refused, "query must not be null", () -> RERANKER.rerank(null, TEXTS));
    assertFails(refused, "text must not be null", () -> RERANKER.rerank("a", null));
    assertFails(refused, "text_pair must be valid", () -> CLASSIFIER.classify("a", "\uD83D"));
  }

  @Test
  void anotherTaskNamesItsMethod() {
    assertFails(BundleException.class, "call Bundle.embed", () -> EMBEDDER.generate("a"));
    assertFails(BundleException.class, "call Bundle.classify", () -> CLASSIFIER.entities("a"));
    assertFails(BundleException.class, "call Bundle.entities", () -> FINDER.embed("a"));
  }

  private static List<String> spans(List<Entity> entities) {
    return entities.stream().map(it -> it.label() + it.start() + it.text() + it.end()).toList();
  }
}
