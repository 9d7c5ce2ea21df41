package onnxbake;

import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** Java's compiler of JSON schemas. Schemas here are written with ' in place of ". */
class JsonSchemaTest {
  private static final JsonLimits SMALL = new JsonLimits().withMaxLength(3).withMaxItems(2);

  @Test
  void bothCompilersAllowTheSameTexts() throws IOException {
    int random = 0;
    try (var files = Files.newDirectoryStream(Fixtures.own("schemas"), "*.json")) {
      for (Path file : files) {
        boolean isRandom = file.getFileName().toString().startsWith("random");
        Grammar python = Grammar.read(file.toString().replaceFirst("json$", "grammar"));
        try {
          assertSameTexts(python, Grammar.fromJsonSchema(Files.readString(file)), file);
          random += isRandom ? 1 : 0;
        } catch (InputException error) {
          boolean namesCure = error.getMessage().contains("`onnxbake grammar`");
          assertTrue(isRandom && namesCure, file + ": " + error.getMessage());
        }
      }
    }
    assertTrue(random >= 20, "only " + random + " random schemas were compared");
  }

  @Test
  void aKeywordThatJavaLacksIsNamedWithItsPlaceAndTheCure() {
    Map.of(
            "pattern", "{'type':'string','pattern':'a'}",
            "oneOf", "{'oneOf':[{},{}]}",
            "multipleOf", "{'type':'integer','multipleOf':2}",
            "uniqueItems", "{'uniqueItems':true}",
            "minimum", "{'type':'integer','minimum':2}",
            "maximum", "{'type':'number','maximum':1}",
            "a list of items", "{'items':[{}]}",
            "minLength or maxLength beside a format", "{'format':'email','maxLength':9}",
            "type across $ref", "{'$ref':'#','type':'string'}",
            "a $ref under an inner $id", "{'$id':'other','$ref':'#'}")
        .forEach(
            (keyword, schema) -> {
              String whole = "{'type':'object','properties':{'a':" + schema + "}}";
              assertRefused("at #/properties/a, Java cannot enforce " + keyword, whole);
              assertRefused("`onnxbake grammar`", whole);
            });
    String inner = "'properties':{'a':{'id':'other','items':{'$ref':'#'}}}}";
    assertRefused("under an inner $id", "{'$schema':'draft-04'," + inner);
    assertRefused("branch of anyOf", "{'anyOf':[{'maxLength':2},{'const':'abc'}]}");
  }

  @Test
  void keysThatLimitNoValueArePassedOver() {
    String extras = "'uniqueItems':false,'nullable':true,'own':{'not':1},'pattern':'a','$id':'a'";
    assertArrayEquals(
        compile("{'type':'array','items':{'type':'string'}}").tensor,
        compile("{'type':'array','items':{'type':'string','format':'own'}," + extras + "}").tensor);
  }

  @Test
  void whatIsNoSchemaIsRefused() {
    for (String damaged : List.of("", "{", "{'a':1,}", "{'a':1 'b':2}", "{'a':'\\q'}", "{'a':x}")) {
      assertRefused("the JSON is damaged", damaged);
    }
    assertRefused("goes on after its end", "{} {}");
    assertRefused("must be an object", "[]");
    assertRefused("type is not valid", "{'type':'text'}");
    assertRefused("maxItems is not valid", "{'maxItems':-1}");
    assertRefused("required is not valid", "{'required':[1]}");
    assertRefused("surrogate", "{'const':'\\ud800'}");
    assertRefused("a $ref that does not start with #/", "{'$ref':'other.json'}");
    assertRefused("is no schema in this document", "{'$ref':'#/$defs/a/b'}");
    assertRefused("no text fits", "{'type':'string','minLength':2,'maxLength':1}");
    assertRefused("recursive key", "{'properties':{'a':{'$ref':'#'}},'required':['a']}");
    assertFails(InputException.class, "json must not be null", () -> Grammar.fromJsonSchema(null));
    assertFails(InputException.class, "at least 1", () -> SMALL.withMaxDepth(0));
  }

  @Test
  void aHugeSchemaIsRefused() {
    assertRefused("too large", "{'type':'string','minLength':100000000}");
    assertRefused("too large", "{'minItems':9999,'items':{'minItems':9999,'items':{}}}");
    assertRefused("nested too deeply", "[".repeat(500_000));
    assertRefused("nested too deeply", "{'$ref':'#'}");
    assertRefused("is defined by itself", "{'anyOf':[{'$ref':'#'},{'type':'null'}]}");
    assertRefused("cut it down", " ".repeat(2_000_000));
    assertRefused("so deep in lists", "{'maxItems':99999,'items':{'maxItems':99999}}");
  }

  @Test
  void aLongPartCountsEachTimeThatItIsReferredTo() {
    String twice = "{'anyOf':[{'$ref':'#/$defs/%d'},{'$ref':'#/$defs/%<d'}]},";
    String chain = "{'$ref':'#/$defs/0','$defs':[";
    for (int level = 1; level <= 10; level++) {
      chain += twice.formatted(level);
    }
    assertRefused("too large", chain + "{'type':[" + "'null',".repeat(9999) + "'null']}]}");
    assertRefused("too large", chain + "{'type':'null','enum':['" + "a".repeat(9999) + "']}]}");
    assertRefused("the JSON is damaged", "{'const':" + "7".repeat(1001) + "}");
  }

  @Test
  void limitsHoldWhereTheSchemaHasNoneOfItsOwn() {
    Grammar any = Grammar.fromJsonSchema("{}", SMALL.withMaxDepth(2));
    assertTexts(any, "{'abc':['é😀\\n', 1], 'b':['abc','']}", "'abcd'", "[1,2,3]", "[[[]]]");
    assertTexts(any, "[[1,2],[3,4]]", "{'abcd':1}", "{'a':1,'b':1,'c':1}", "[[1],[1,2,3]]");
    String own = "{'maxItems':3,'items':{'type':'string','maxLength':4}}";
    assertTexts(Grammar.fromJsonSchema(json(own), SMALL), "['abcd','','']", "['abcde']");
    assertTexts(Grammar.fromJsonSchema(json("{'minLength':5}"), SMALL), "'abcde'", "'abcdef'");
    String uncountable = "{'anyOf':[{'type':'string'},{'const':'abc'}]}";
    assertTexts(Grammar.fromJsonSchema(json(uncountable), SMALL), "'abcd'", "1");
  }

  @Test
  void theCacheDropsWhatWasUsedLongestAgo() {
    Grammar grammar = compile("{'type':'null'}");
    assertSame(grammar, compile("{'type':'null'}"));
    var cache = new GrammarCache(grammar.tensor.length * 10L);
    cache.put("a", SMALL, grammar);
    cache.put("b", SMALL, grammar);
    cache.get("a", SMALL);
    cache.put("c", SMALL, grammar);
    assertSame(grammar, cache.get("a", SMALL));
    assertNull(cache.get("b", SMALL));
    assertNull(cache.get("a", JsonLimits.NONE));
  }

  @Test
  void aReleasedBundleGetsAGrammarThatItCanRead() {
    Bundle released = Fixtures.bundle("released-0.2-chat.onnx");
    Grammar grammar = new JsonAnswer(released, json("{'type':'string'}"), SMALL).grammar();
    var options = new GenerateOptions().withGrammar(grammar).withMaxNewTokens(3);
    assertTrue(released.run("a", options).get(0).output().startsWith("\""));
  }

  /** Visits every pair of places that one text leads to, so no text is left out. */
  private static void assertSameTexts(Grammar expected, Grammar actual, Path file) {
    List<List<Walk>> pairs = new ArrayList<>(Set.of(List.of(Walk.of(expected), Walk.of(actual))));
    Set<List<Walk>> seen = new HashSet<>(pairs);
    for (int at = 0; at < pairs.size(); at++) {
      Walk first = pairs.get(at).get(0);
      Walk second = pairs.get(at).get(1);
      assertEquals(first.mayEnd(), second.mayEnd(), file::toString);
      assertEquals(first.state() == 0, second.state() == 0, file::toString);
      for (int value = 0; value < 256; value++) {
        var next = List.of(first.after(value), second.after(value));
        if (seen.add(next)) {
          pairs.add(next);
        }
      }
    }
  }

  private static void assertTexts(Grammar grammar, String fitting, String... others) {
    assertTrue(Walk.accepts(grammar, json(fitting)), fitting);
    for (String other : others) {
      assertFalse(Walk.accepts(grammar, json(other)), other);
    }
  }

  private static void assertRefused(String words, String schema) {
    assertFails(InputException.class, words, () -> compile(schema));
  }

  private static Grammar compile(String schema) {
    return Grammar.fromJsonSchema(json(schema));
  }

  private static String json(String text) {
    return text.replace('\'', '"');
  }
}
