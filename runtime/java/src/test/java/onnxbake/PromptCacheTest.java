package onnxbake;

import static onnxbake.Fixtures.BRIEF;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The cache may change how long a call takes, and nothing else. */
class PromptCacheTest {
  private static final String SHOP = "You work in a shop. ".repeat(5);
  private static final String BANK = "You work in a bank. ".repeat(5);
  private static final GenerateOptions CACHED = BRIEF.withPromptCache("a tenant");

  /** There is room for two states of these system prompts, and not for three. */
  private static final long MOST_BYTES = 5 * bytesOfAState() / 2;

  private static final Bundle CHAT = open(MOST_BYTES);
  private static final PromptCache CACHE = CHAT.session.prompts;

  @BeforeEach
  void clear() {
    CACHE.clear();
  }

  @AfterAll
  static void closingTheBundleFreesTheCache() {
    CHAT.chat(asking(SHOP, "Hi"), CACHED);
    CHAT.close();
    assertEquals(0, CACHE.bytes());
  }

  @Test
  void everyResultIsThatOfAFreshCallOnAnyThread() {
    IntStream.range(0, 8)
        .mapToObj(seed -> CompletableFuture.runAsync(() -> compareSome(seed)))
        .toList()
        .forEach(CompletableFuture::join);
    assertEquals(0, CHAT.session.chains.stateBytes());
  }

  private static void compareSome(int seed) {
    var random = new Random(seed);
    for (int call = 0; call < 10; call++) {
      String system = (random.nextBoolean() ? SHOP : BANK).substring(random.nextInt(3));
      var messages = asking(system, "Where is order " + random.nextInt(20) + "?");
      var options =
          List.of(BRIEF, BRIEF.withNumBeams(2), BRIEF.withDoSample(true).withSeed(call))
              .get(random.nextInt(3));
      Result fresh = CHAT.runChat(messages, options).get(0);
      var cached = options.withPromptCache("a tenant");
      Result found =
          random.nextBoolean()
              ? CHAT.runChat(messages, cached).get(0)
              : CHAT.stream(messages, cached.withChunkTokens(3), piece -> {});
      assertArrayEquals(fresh.outputIds(), found.outputIds());
      assertEquals(fresh.output(), found.output());
      assertTrue(CACHE.bytes() > 0 && CACHE.bytes() <= MOST_BYTES);
    }
  }

  @Test
  void aCallStartsFromTheStateThatSharesMostInItsScope() {
    CHAT.chat(asking(SHOP, "Hi"), CACHED);
    ModelState shop = closest("a tenant", SHOP);
    CHAT.chat(asking(BANK, "Hi"), CACHED);
    assertSame(shop, closest("a tenant", SHOP));
    assertNotSame(shop, closest("a tenant", BANK));
    assertNull(closest("another tenant", SHOP));
  }

  @Test
  void theGraphIsGivenThatState() {
    CHAT.chat(asking(SHOP, "Hi"), CACHED);
    closest("a tenant", SHOP).feeds.remove("state.checksum");
    assertFails(InputException.class, "was changed", () -> CHAT.chat(asking(SHOP, "No"), CACHED));
    CHAT.chat(asking(SHOP, "No"), BRIEF.withPromptCache("another tenant"));
  }

  @Test
  void manyQuestionsUnderOneSystemPromptDoNotPushOutAnother() {
    CHAT.chat(asking(BANK, "Hi"), CACHED);
    ModelState bank = closest("a tenant", BANK);
    for (int number = 0; number < 5; number++) {
      CHAT.chat(asking(SHOP, "" + number), CACHED);
    }
    assertSame(bank, closest("a tenant", BANK));
  }

  @Test
  void aStreamGoesOnAfterItsStateHasLeftTheCache() {
    var options = CACHED.withMinNewTokens(12);
    try (Pieces pieces = CHAT.pieces(SHOP, options.withChunkTokens(1))) {
      CACHE.clear();
      assertEquals(CHAT.generate(SHOP, options), String.join("", pieces.stream().toList()));
    }
    assertTrue(CACHE.bytes() > 0);
  }

  @Test
  void whatCannotBeKeptIsStillAnswered() {
    var several = CACHED.withNumBeams(2).withNumReturnSequences(2);
    assertEquals(2, CHAT.runChat(asking(SHOP, "Hi"), several).size());
    assertEquals(2, CHAT.generate(List.of("a", "b"), CACHED).size());
    assertEquals(0, CACHE.bytes());
    try (Bundle bundle = open(0)) {
      assertEquals(CHAT.generate(SHOP, BRIEF), bundle.generate(SHOP, CACHED));
      assertEquals(0, bundle.session.prompts.bytes());
      assertFalse(bundle.reusesPrompts());
    }
  }

  @Test
  void aCallCanLeaveTheCacheOfItsDefaults() {
    CHAT.chat(asking(SHOP, "Hi"), new GenerateOptions().withoutPromptCache().over(CACHED));
    assertEquals(0, CACHE.bytes());
  }

  @Test
  void theTextOfAPromptThatWasCutCountsTowardsTheLimit() {
    CHAT.run("a ".repeat(10), CACHED.withMaxInputLength(60));
    long small = CACHE.bytes();
    CACHE.clear();
    CHAT.run("a ".repeat((int) MOST_BYTES / 4), CACHED.withMaxInputLength(60));
    assertTrue(small > 0);
    assertEquals(0, CACHE.bytes());
  }

  @Test
  void aModelWithAnEncoderHasNothingToReuse() {
    assertTrue(CHAT.reusesPrompts());
    assertFalse(Fixtures.bundle("stream-t5.onnx").reusesPrompts());
  }

  @Test
  void aBundleWithNoStateNamesTheFlag() {
    Bundle plain = Fixtures.bundle(Fixtures.unusual());
    var options = new GenerateOptions().withPromptCache("");
    assertFails(BundleException.class, "--with stream", () -> plain.generate("Hi", options));
  }

  /** Only the identity of the result may be used, unless the cache still holds it. */
  private static ModelState closest(String scope, String system) {
    var prompt = CHAT.session.signature.prompt(asking(system, "Anything"));
    ModelState state = CACHE.closest(scope, PromptCache.textOf(prompt, Map.of()));
    if (state != null) {
      state.release();
    }
    return state;
  }

  private static List<Message> asking(String system, String question) {
    return List.of(Message.system(system), Message.user(question));
  }

  private static long bytesOfAState() {
    try (Bundle bundle = open(Long.MAX_VALUE)) {
      bundle.chat(asking(SHOP, "Hi"), CACHED);
      return bundle.session.prompts.bytes();
    }
  }

  private static Bundle open(long bytes) {
    var options = new OpenOptions().withThreads(1).withPromptCacheBytes(bytes);
    return Bundle.open(Fixtures.shared(Fixtures.CHAT).toString(), options);
  }
}
