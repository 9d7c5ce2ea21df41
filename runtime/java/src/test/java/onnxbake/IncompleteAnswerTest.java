package onnxbake;

import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class IncompleteAnswerTest {
  private static final Bundle CHAT = Fixtures.bundle(Fixtures.CHAT);
  private static final String CHOICE = "shipping and handling of it";
  private static final GenerateOptions WHOLE = new GenerateOptions().withChoices(CHOICE);
  private static final GenerateOptions CUT = WHOLE.withMaxNewTokens(2);

  @Test
  void aCallThatReturnsOnlyTextThrowsAndLosesNothing() {
    Result cut = CHAT.run("a", CUT).get(0);
    assertEquals(Result.FinishReason.LENGTH, cut.finishReason());
    var error = thrown(() -> CHAT.generate(List.of("a", "b"), CUT));
    assertEquals(
        "the answer to the text at 0 is incomplete, as it reached the limit of 2 tokens: give a"
            + " higher max_new_tokens, or bound a schema with maxLength and maxItems",
        error.getMessage());
    assertEquals(cut.output(), error.partial());
    assertEquals(2, error.results().size());
    assertEquals(cut.output(), thrown(() -> CHAT.chat(List.of(Message.user("a")), CUT)).partial());
    assertEquals(CHOICE, CHAT.generate("a", WHOLE));
  }

  @Test
  void noHigherLimitIsAdvisedWhereTheModelEnds() {
    List<Result> results = CHAT.run("a", CUT);
    int total = results.get(0).inputIds().length + 2;
    String json = "{\"format\": 1, \"task\": \"generate\", \"defaults\": {}, \"limits\": {%s}}";
    for (String limit : List.of("\"positions\": " + total, "\"short_context\": " + (total - 1))) {
      var metadata = new Metadata("a", json.formatted(limit), 0);
      assertFails(
          IncompleteAnswerException.class,
          "2 tokens: shorten the text, which with its answer ends at "
              + total
              + " tokens, or bound",
          () -> Completeness.check(metadata, CUT.arguments.parameters, List.of(results)));
    }
  }

  @Test
  void aStopStringIsNamed() {
    var error = thrown(() -> CHAT.generate("a", WHOLE.withStop("and")));
    assertTrue(error.getMessage().contains("the stop string 'and' ended it"), error.getMessage());
    assertEquals("shipping ", error.partial());
  }

  @Test
  void aStreamThrowsAfterItsPiecesAndNeverLooksFinished() {
    List<String> read = new ArrayList<>();
    Pieces pieces = CHAT.pieces("a", CUT.withChunkTokens(1));
    String partial = thrown(() -> pieces.forEachRemaining(read::add)).partial();
    assertFalse(read.isEmpty());
    assertEquals(partial, String.join("", read));
    assertEquals(partial, thrown(pieces::hasNext).partial());
  }

  @Test
  void aConversationDoesNotKeepTheTurn() {
    try (var talk = CHAT.conversation(CUT)) {
      thrown(() -> talk.send("a"));
      thrown(() -> talk.stream("a").toList());
      assertEquals(List.of(), talk.messages());
      assertNull(talk.lastResult());
      assertEquals(CHOICE, talk.send("a", new GenerateOptions().withMaxNewTokens(60)));
      talk.send("a", new GenerateOptions().withGrammar(Grammar.NONE));
      assertEquals(4, talk.messages().size());
    }
  }

  @Test
  void aBakedGrammarConstrainsUnlessItIsLifted() {
    var rows = CHAT.run(List.of("a"), CUT);
    String key = "\"has_default_grammar\": ";
    var baked = new Metadata("a", CHAT.metadata().replace(key + "false", key + "true"), 0);
    var lifted = new GenerateOptions().withGrammar(Grammar.NONE);
    Completeness.check(baked, lifted.arguments.parameters, rows);
    assertFails(
        IncompleteAnswerException.class,
        "the answer is incomplete",
        () -> Completeness.check(baked, Arguments.NONE.parameters, rows));
  }

  /** With this seed, some texts get the short choice, and others begin the long one. */
  @Test
  void gatheredCallsFailOnlyForTheirOwnAnswers() throws Exception {
    var options = CUT.withChoices("a", CHOICE).withTemperature(1e6).withSeed(1);
    List<String> texts = IntStream.range(0, 16).mapToObj(String::valueOf).toList();
    List<String> expected =
        CHAT.run(texts, options).stream()
            .map(row -> row.get(0))
            .map(it -> it.output().equals("a") ? "a" : "cut: " + it.output())
            .toList();
    assertTrue(expected.contains("a") && expected.stream().distinct().count() > 1);

    var pool = Executors.newFixedThreadPool(texts.size());
    String path = Fixtures.shared(Fixtures.CHAT).toString();
    try (var bundle = Bundle.open(path, new OpenOptions().withThreads(1).withBatching(8))) {
      List<String> found = new ArrayList<>();
      for (var call :
          pool.invokeAll(texts.stream().map(it -> call(bundle, it, options)).toList())) {
        found.add(call.get());
      }
      assertEquals(expected, found);
    } finally {
      pool.shutdown();
    }
  }

  private static Callable<String> call(Bundle bundle, String text, GenerateOptions options) {
    return () -> {
      try {
        return bundle.generate(text, options);
      } catch (IncompleteAnswerException error) {
        assertEquals(1, error.results().size());
        return "cut: " + error.partial();
      }
    };
  }

  private static IncompleteAnswerException thrown(Executable call) {
    return assertThrows(IncompleteAnswerException.class, call);
  }
}
