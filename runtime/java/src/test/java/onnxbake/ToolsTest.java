package onnxbake;

import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

/** What the shared cases of tools leave to Java. */
class ToolsTest {
  private static final String SWITCH =
      "{\"properties\": {\"on\": {\"type\": \"boolean\"}}, \"required\": [\"on\"]}";
  private static final Tool LAMP = Tool.of("lamp", "Switches the lamp.", SWITCH);
  private static final Tool NOW = Tool.of("now", null, null);
  private static final List<Message> HI = List.of(Message.user("Hi"));
  private static final GenerateOptions CALLING =
      ToolModel.CALLING.withTools(LAMP, NOW).withToolChoice("required");

  private final Bundle bundle = ToolModel.BUNDLE;

  @Test
  void everyCallOfALoopFitsItsToolAndIsThatOfAFreshCall() {
    List<Message> messages = new ArrayList<>(HI);
    for (int seed = 0; seed < 6; seed++) {
      var options =
          CALLING.withSeed(seed).withTools(seed % 3 == 0 ? List.of(NOW) : List.of(LAMP, NOW));
      Result turn = bundle.respond(messages, options.withPromptCache("a loop"));
      assertArrayEquals(bundle.respond(messages, options).outputIds(), turn.outputIds());
      assertEquals(Result.FinishReason.TOOL_CALLS, turn.finishReason());
      assertFalse(turn.toolCalls().isEmpty());
      messages.add(turn.message());
      for (ToolCall call : turn.toolCalls()) {
        String whole = call.name() + call.arguments();
        assertTrue(whole.matches("now\\{}|lamp\\{\"on\": ?(true|false)}"), whole);
        messages.add(Message.tool("done"));
      }
    }
  }

  @Test
  void aDefaultGrammarGoesWithTheToolsThatACallReplaces() {
    var defaults = CALLING.withToolGrammar(ToolGrammar.of(List.of(LAMP, NOW)));
    var options = new GenerateOptions().withTools(Tool.of("lamp", null, null)).over(defaults);
    assertEquals("{}", bundle.respond(HI, options).toolCalls().get(0).arguments());
  }

  @Test
  void theCacheTellsPromptsApartByTheirTools() {
    var prompt =
        bundle.session.signature.prompt(List.of(Message.system("Rules"), Message.user("Hi")));
    var tools = bundle.session.signature.parameterValues(CALLING.arguments);
    assertEquals("\0Rules" + LAMP + NOW + "\1Hi", PromptCache.textOf(prompt, tools));
    assertEquals("\0Rules\1Hi", PromptCache.textOf(prompt, Map.of()));
  }

  @Test
  void eachOfSeveralResultsHasItsOwnCalls() {
    var options = CALLING.withSeed(1).withNumReturnSequences(8);
    var calls = bundle.runChat(HI, options).stream().map(Result::toolCalls).toList();
    assertFalse(calls.contains(List.of()));
    assertTrue(calls.stream().map(List::size).distinct().count() > 1, calls::toString);
  }

  @Test
  void theModelReadsOneSchemaAndIsHeldToTheEnforcedOne() {
    Tool off = LAMP.withEnforcedSchema("{\"const\": {\"on\": null}}");
    var options = CALLING.withToolChoice("lamp");
    Result turn = bundle.respond(HI, options.withTools(off));
    assertEquals("{\"on\":null}", turn.toolCalls().get(0).arguments().replace(" ", ""));
    assertArrayEquals(bundle.respond(HI, options.withTools(LAMP)).inputIds(), turn.inputIds());
  }

  @Test
  void equalToolsAreCompiledOnce() {
    assertSame(
        ToolGrammar.of(List.of(LAMP, NOW)),
        ToolGrammar.of(List.of(Tool.fromJson(LAMP.toString()), NOW)));
  }

  @Test
  void aKeywordThatJavaLacksIsRefusedUnlessAGrammarIsGiven() {
    Tool code = Tool.of("code", null, "{\"properties\": {\"a\": {\"not\": {}}}}");
    var options = CALLING.withTools(code).withToolChoice("none").withMaxNewTokens(1);
    assertRefused(
        "for the tool code, in the JSON schema at #/properties/a",
        () -> bundle.respond(HI, options));
    assertEquals(1, bundle.respond(HI, options.withToolGrammar(Grammar.NONE)).outputIds().length);
  }

  @Test
  void aMethodThatWouldLoseTheCallsIsRefused() {
    assertRefused("call respond", () -> bundle.chat(HI, CALLING));
    assertRefused("call respond", () -> bundle.generate("Hi", CALLING));
    assertRefused("call pieces", () -> bundle.stream(HI, CALLING));
    try (Conversation talk = bundle.conversation(CALLING)) {
      assertRefused("call respond", () -> talk.send("Hi"));
      assertRefused("call pieces", () -> talk.stream("Hi"));
      talk.send("Hi", Fixtures.BRIEF.withTools().withToolChoice("auto"));
      assertEquals(2, talk.messages().size());
    }
  }

  @Test
  void aBadToolOrCallIsNamed() {
    assertRefused("the schema of the tool a, the JSON is damaged", () -> Tool.of("a", null, "{"));
    assertRefused("that of an object", () -> Tool.of("a", null, "{\"type\": \"string\"}"));
    assertRefused("nested too deeply", () -> Tool.of("a", null, "[".repeat(500_000)));
    assertRefused("has no name", () -> Tool.fromJson("[]"));
    assertRefused("rename", () -> Tool.fromJson("{\"name\": \"a\", \"inputSchema\": {}}"));
    assertRefused("must be an object", () -> ToolCall.of("a", "1"));
    assertRefused("goes on after its end", () -> ToolCall.of("a", "{}, \"name\": \"b\""));
    Tool never = Tool.of("a", null, "{\"properties\": {\"b\": false}, \"required\": [\"b\"]}");
    assertRefused(
        "no arguments fit the tool a", () -> bundle.respond(HI, CALLING.withTools(never)));
    var called = Message.assistant("", List.of(ToolCall.of("now", "{}").withId("1")));
    var stray = List.of(Message.user("Hi"), called, Message.tool("noon", "2"));
    assertRefused("no call has the tool_call_id '2'", () -> bundle.respond(stray));
  }

  @Test
  void aBundleWithoutToolsNamesTheFlag() {
    Bundle chat = Fixtures.bundle(Fixtures.CHAT);
    assertFails(BundleException.class, "--with tools", () -> chat.respond(HI, CALLING));
    var result = List.of(Message.tool("noon"));
    assertFails(BundleException.class, "--with tools", () -> chat.respond(result));
    assertEquals(chat.chat(HI, Fixtures.BRIEF), chat.respond(HI, Fixtures.BRIEF).content());
  }

  private static void assertRefused(String words, Supplier<?> call) {
    assertFails(InputException.class, words, call::get);
  }
}
