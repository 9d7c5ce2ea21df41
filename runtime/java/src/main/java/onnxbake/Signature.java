package onnxbake;

import static java.util.Collections.singletonMap;
import static java.util.Collections.unmodifiableList;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;

/**
 * What a bundle takes: its task, its features and its inputs. It refuses a call that does not fit
 * them, and turns one that does into values by input name. The graph checks those values.
 */
final class Signature {
  static final String CHUNK_TOKENS = "chunk_tokens";
  private static final String NO_PARAMETER =
      "(text|question|context|query|text_pair)(_utf8)?|role|state\\..*";

  final List<String> parameters;

  private final Metadata metadata;
  private final Set<String> inputs;
  private final boolean drawsSeeds;

  Signature(Metadata metadata, Set<String> inputs) {
    this.metadata = metadata;
    this.inputs = inputs;
    this.drawsSeeds = inputs.contains("seed") && !metadata.defaults.containsKey("seed");
    this.parameters =
        unmodifiableList(
            inputs.stream().filter(name -> !name.matches(NO_PARAMETER)).collect(toList()));
  }

  void checkTask(String task) {
    String own = metadata.task;
    if (!own.equals(task)) {
      String cure = "call Bundle." + methodFor(own) + ", or bake with --task " + task;
      throw new BundleException("this bundle's task is " + own + ": " + cure);
    }
  }

  /** Checks that the bundle generates text, and was baked with the feature. */
  void checkFeature(String feature) {
    checkTask("generate");
    if (!metadata.features.contains(feature)) {
      throw new BundleException(
          "this bundle lacks the feature " + feature + ": bake it with --with " + feature);
    }
  }

  /** Returns the name of the input that takes a text, which is its twin of bytes if it has one. */
  String inputFor(String text) {
    return inputs.contains(text + "_utf8") ? text + "_utf8" : text;
  }

  /** Returns the values of the inputs that hold a prompt of one text. */
  Map<String, Object> prompt(String text) {
    return singletonMap(inputFor("text"), new String[] {text});
  }

  /** Returns the values of the inputs that hold a conversation. */
  Map<String, Object> prompt(List<Message> messages) {
    checkFeature("messages");
    List<Message> rows = checkedCopy(messages);
    if (rows.isEmpty()) {
      throw new InputException("messages must not be empty: give at least the user's message");
    }
    Map<String, Object> values = new HashMap<>();
    values.put(inputFor("text"), rows.stream().map(Message::content).toArray(String[]::new));
    values.put("role", rows.stream().mapToLong(message -> message.role().ordinal()).toArray());
    return values;
  }

  static List<Message> checkedCopy(List<Message> messages) {
    List<Message> copy = messages == null ? null : new ArrayList<>(messages);
    if (copy == null || copy.contains(null)) {
      throw new InputException("messages must not be null or hold null: give a list of Message");
    }
    return copy;
  }

  /** Returns the values of the parameters. They include a random seed if none is given or baked. */
  Map<String, Object> parameterValues(Arguments arguments) {
    Map<String, Object> values = new HashMap<>(arguments.parameters);
    for (String name : values.keySet()) {
      checkExposed(name);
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
      long[] seeds = new long[rows > 1 && rows <= metadata.seeds ? rows : 1];
      for (int row = 0; row < seeds.length; row++) {
        seeds[row] = ThreadLocalRandom.current().nextLong();
      }
      values.put("seed", seeds);
    }
  }

  /** Like {@link #parameterValues}, for a stream or a conversation, which has a single answer. */
  Map<String, Object> singleAnswerValues(Arguments arguments) {
    Map<String, Object> values = parameterValues(arguments);
    long[] given = (long[]) values.get("num_return_sequences");
    Number baked = (Number) metadata.defaults.get("num_return_sequences");
    if (given != null ? given[0] > 1 : baked != null && baked.longValue() > 1) {
      throw new InputException(
          "a stream or a conversation has one answer: set num_return_sequences to 1");
    }
    return values;
  }

  /** Checks the arguments of a method that returns its answer whole. */
  static void refuseChunks(Arguments arguments) {
    if (arguments.parameters.containsKey(CHUNK_TOKENS)) {
      throw new InputException("chunk_tokens is only for streams: leave it out, or call stream");
    }
  }

  private static String methodFor(String task) {
    switch (task) {
      case "question-answering":
        return "answer";
      case "text-classification":
        return "classify";
      case "token-classification":
        return "entities";
      default:
        return task;
    }
  }

  private void checkExposed(String name) {
    if (name.equals(CHUNK_TOKENS)) {
      checkFeature("stream");
    }
    if (name.equals("choices") || name.equals("grammar")) {
      checkFeature("grammar");
    }
    if (!parameters.contains(name)) {
      String takes = parameters.isEmpty() ? "none" : parameters.stream().collect(joining(", "));
      String problem = name + " is not a parameter of this bundle (it takes " + takes + ")";
      throw new InputException(problem + ": leave it out, or bake with --expose");
    }
  }
}
