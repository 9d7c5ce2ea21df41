package onnxbake;

import java.util.List;

/**
 * Compiles the input {@code tool_grammar}: one call of any of the tools, as the graph spells it.
 */
final class ToolGrammar {
  private static final GrammarCache CACHE = new GrammarCache(16 << 20);

  private ToolGrammar() {}

  /**
   * Returns the grammar, from the cache if these tools were offered lately. Strings and lists get
   * no limit that their schema lacks: a call would be run with an argument that was cut short.
   */
  static Grammar of(List<Tool> tools) {
    StringBuilder calls = new StringBuilder();
    for (Tool tool : tools) {
      calls.append(ToolCall.opening(tool.name())).append(tool.schema);
    }
    String key = calls.toString();
    Grammar grammar = CACHE.get(key, JsonLimits.NONE);
    if (grammar == null) {
      grammar = compile(tools);
      CACHE.put(key, JsonLimits.NONE, grammar);
    }
    return grammar;
  }

  private static Grammar compile(List<Tool> tools) {
    Nfa nfa = new Nfa();
    int end = nfa.text("}", Counter.NONE, Nfa.END);
    int start = Nfa.NOWHERE;
    for (Tool tool : tools) {
      int arguments = arguments(nfa, tool, end);
      start = nfa.either(start, nfa.text(ToolCall.opening(tool.name()), Counter.NONE, arguments));
    }
    return new Grammar(Dfa.tensor(nfa, start));
  }

  private static int arguments(Nfa nfa, Tool tool, int then) {
    int start;
    try {
      start = SchemaCompiler.add(nfa, Json.exact(tool.schema), JsonLimits.NONE, then);
    } catch (InputException error) {
      throw new InputException("for the tool " + tool.name() + ", " + error.getMessage(), error);
    } catch (StackOverflowError error) {
      throw new InputException(
          "the schema of the tool " + tool.name() + " is nested too deeply: flatten it");
    }
    if (start == Nfa.NOWHERE) {
      throw new InputException(
          "no arguments fit the tool " + tool.name() + ": look for a contradiction");
    }
    return start;
  }
}
