package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/**
 * A place in a grammar. It reads the tensor as the docs describe it, and not as the library does.
 */
public record Walk(int[] tensor, int state, long count) {
  private static final int CLASSES = 4;
  private static final int ACCEPTING = CLASSES + 256;

  public static Walk of(Grammar grammar) {
    return new Walk(grammar.tensor, 1, 0);
  }

  /** Returns texts that the grammar accepts. Each next state is as likely as another. */
  public static List<String> texts(Grammar grammar, int count) {
    var random = new Random(0);
    List<String> texts = new ArrayList<>();
    while (texts.size() < count) {
      var text = new ByteArrayOutputStream();
      for (Walk walk = of(grammar); !walk.mayEnd(); ) {
        Map<Integer, List<Integer>> bytesByState = new HashMap<>();
        for (int value = 0; value < 256; value++) {
          bytesByState.computeIfAbsent(walk.after(value).state, it -> new ArrayList<>()).add(value);
        }
        bytesByState.remove(0);
        int value = pick(pick(List.copyOf(bytesByState.values()), random), random);
        text.write(value);
        walk = walk.after(value);
      }
      texts.add(text.toString(UTF_8));
    }
    return texts;
  }

  public static boolean accepts(Grammar grammar, String text) {
    Walk walk = of(grammar);
    for (byte value : text.getBytes(UTF_8)) {
      walk = walk.after(value & 0xFF);
    }
    return walk.mayEnd();
  }

  boolean mayEnd() {
    return tensor[ACCEPTING + state] == 1;
  }

  Walk after(int value) {
    int states = tensor[2];
    int table = ACCEPTING + states;
    int next = tensor[table + state * tensor[3] + tensor[CLASSES + value]];
    if (tensor[1] == 1) {
      return new Walk(tensor, next, 0);
    }
    int labels = table + states * tensor[3] + next;
    long unit = tensor[labels];
    int limit = tensor[labels + 2 * states];
    long counted = limit == 0 ? count % unit : count + unit * tensor[labels + states];
    boolean isOver = limit > 0 && counted >= limit * unit;
    return isOver ? new Walk(tensor, 0, 0) : new Walk(tensor, next, counted);
  }

  private static <T> T pick(List<T> options, Random random) {
    return options.get(random.nextInt(options.size()));
  }
}
