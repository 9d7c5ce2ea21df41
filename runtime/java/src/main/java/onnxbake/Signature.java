package onnxbake;

import static java.util.Collections.unmodifiableList;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;

/**
 * What a bundle takes: its task, its features and its inputs. It refuses a call that does not fit
 * them, and turns one that does into values by input name. The graph checks those values.
 */
final class Signature {
  static final String CHUNK_TOKENS = "chunk_tokens";
  static final String TOOLS = "tools";
  static final String TOOL_GRAMMAR = "tool_grammar";

  private static final List<String> ABOUT_TOOLS =
      Arrays.asList(TOOLS, TOOL_GRAMMAR, "tool_choice", "parallel_tool_calls");

  final List<String> parameters;

  private final Metadata metadata;
  private final boolean drawsSeeds;

  Signature(Metadata metadata, Set<String> inputs) {
    this.metadata = metadata;
    this.drawsSeeds = inputs.contains("seed") && !metadata.object("defaults").containsKey("seed");
    List<Object> named = new ArrayList<>((List<?>) metadata.object("inputs").get("parameter"));
    named.addAll((List<?>) metadata.object("inputs").get("list"));
    Stream<String> names = inputs.stream().map(name -> name.replace("_utf8", "")).distinct();
    this.parameters = unmodifiableList(names.filter(named::contains).collect(toList()));
  }

  void checkTask(String task) {
    String own = metadata.task;
    if (!own.equals(task)) {
      String cure = "call Bundle." + metadata.facts.get("method") + ", or bake with --task " + task;
      throw new BundleException("this bundle's task is " + own + ": " + cure);
    }
  }

  /** Checks that the bundle generates text, and was baked with the feature. */
  void checkFeature(String feature) {
    checkFeature("generate", feature);
  }

  void checkFeature(String task, String feature) {
    checkTask(task);
    if (!metadata.list("features").contains(feature)) {
      throw new BundleException(
          "this bundle lacks the feature " + feature + ": bake it with --with " + feature);
    }
  }

  /** Returns the values of the inputs that hold a conversation. */
  Map<String, Object> prompt(List<Message> messages) {
    checkFeature("messages");
    List<Message> copy = checkedCopy("messages", messages);
    if (copy.isEmpty()) {
      throw new InputException("there are no messages: give at least one of the user's");
    }
    if (copy.stream().anyMatch(it -> it.role() == Message.Role.TOOL || !it.toolCalls().isEmpty())) {
      checkFeature("tools");
    }
    return MessageRows.of(copy);
  }

  static <T> List<T> checkedCopy(String name, List<T> list) {
    List<T> copy = list == null ? null : new ArrayList<>(list);
    if (copy == null || copy.contains(null)) {
      throw new InputException(name + " must not be null or hold null: give a list without it");
    }
    return copy;
  }

  /** Returns the values of the parameters. They include a random seed if none is given or baked. */
  Map<String, Object> parameterValues(Arguments arguments) {
    Map<String, Object> values = new HashMap<>(arguments.parameters);
    for (String name : values.keySet()) {
      checkExposed(name);
    }
    Tool[] tools = (Tool[]) values.remove(TOOLS);
    if (tools != null && tools.length > 0) {
      values.put(TOOLS, Arrays.stream(tools).map(tool -> tool.json).toArray(String[]::new));
      values.computeIfAbsent(TOOL_GRAMMAR, name -> ToolGrammar.of(Arrays.asList(tools)).tensor);
    }
    drawSeeds(arguments, 1, values);
    return values;
  }

  /**
   * Unless a seed is given or baked, puts fresh ones into the values of a batch: one for each of
   * its rows, or a single one if the bundle does not take so many.
   */
  void drawSeeds(Arguments arguments, int rows, Map<String, Object> values) {
    if (drawsSeeds && !arguments.parameters.containsKey("seed")) {
      long[] seeds = new long[rows > 1 && rows <= metadata.batch("seeds") ? rows : 1];
      for (int row = 0; row < seeds.length; row++) {
        seeds[row] = ThreadLocalRandom.current().nextLong();
      }
      values.put("seed", seeds);
    }
  }

  /** Like {@link #parameterValues}, for a stream or a conversation, which has a single answer. */
  Map<String, Object> singleAnswerValues(Arguments arguments) {
    checkOneResult(arguments, "a stream or a conversation has one answer: ");
    return parameterValues(arguments);
  }

  /** Throws if several results are asked for, or baked. The error begins with {@code problem}. */
  void checkOneResult(Arguments arguments, String problem) {
    if (hasSeveralResults(arguments)) {
      throw new InputException(problem + "set num_return_sequences to 1");
    }
  }

  boolean hasSeveralResults(Arguments arguments) {
    long[] given = (long[]) arguments.parameters.get("num_return_sequences");
    Number baked = (Number) metadata.object("defaults").get("num_return_sequences");
    return given != null ? given[0] > 1 : baked != null && baked.longValue() > 1;
  }

  /** Checks the arguments of a method that returns its answer whole. */
  static void refuseChunks(Arguments arguments) {
    if (arguments.parameters.containsKey(CHUNK_TOKENS)) {
      throw new InputException("chunk_tokens is only for a stream: leave it out, or call stream");
    }
  }

  /** Checks the arguments of a {@code method} that returns only text. */
  static void refuseTools(Arguments arguments, String method, String other) {
    Tool[] tools = (Tool[]) arguments.parameters.get(TOOLS);
    if (tools != null && tools.length > 0) {
      throw new InputException(
          method + " returns only text, and would lose the calls: call " + other);
    }
  }

  private void checkExposed(String name) {
    if (ABOUT_TOOLS.contains(name)) {
      checkFeature(TOOLS);
      return;
    }
    if (name.equals(CHUNK_TOKENS)) {
      checkFeature("stream");
    }
    if (name.equals("choices") || name.equals("grammar")) {
      checkFeature("grammar");
    }
    if (name.equals("labels") && !parameters.contains(name)) {
      String cure = "leave them out, or bake with --task zero-shot-classification";
      throw new BundleException("this bundle takes no labels: " + cure);
    }
    if (!parameters.contains(name)) {
      String takes = parameters.isEmpty() ? "none" : parameters.stream().collect(joining(", "));
      String problem = name + " is not a parameter of this bundle (it takes " + takes + ")";
      throw new InputException(problem + ": check the name, or bake with --expose");
    }
  }
}
