package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import onnxbake.Nfa.Edge;

/**
 * Makes an {@link Nfa} deterministic by the subset construction, and lays it out as the tensor
 * {@code grammar}. {@code docs/grammars.md} describes that layout.
 */
final class Dfa {
  static final int MAX_STATES = 32_768;

  /** A tensor starts with the bytes {@code OBGR}. */
  static final int SIGNATURE = 0x5247424f;

  private static final int HEADER = 4;
  private static final int BYTES = 256;
  private static final int START = 1;

  private final Nfa nfa;

  // Each of these lists has an entry for each state. State 0 is dead.
  private final List<List<Integer>> subsets = new ArrayList<>();
  private final List<Counter> counters = new ArrayList<>();
  private final List<char[]> rows = new ArrayList<>();

  /** The state of each subset with its counter. */
  private final Map<List<?>, Integer> numbers = new HashMap<>();

  /** The bytes that some state treats differently from the byte before. */
  private final BitSet boundaries = new BitSet();

  private Dfa(Nfa nfa) {
    this.nfa = nfa;
  }

  /** Returns the tensor of the texts that lead from {@code start} to the end. */
  static int[] tensor(Nfa nfa, int start) {
    Dfa dfa = new Dfa(nfa);
    dfa.number(Collections.emptyList(), Counter.NONE);
    dfa.number(Collections.singletonList(start), Counter.NONE);
    while (dfa.rows.size() < dfa.subsets.size()) {
      dfa.rows.add(dfa.row(dfa.subsets.get(dfa.rows.size())));
    }
    return dfa.layOut();
  }

  /** Whether the automaton in a tensor accepts the text. */
  static boolean accepts(int[] tensor, String text) {
    int states = tensor[2];
    int width = tensor[3];
    int table = HEADER + BYTES + states;
    int units = table + states * width;
    int state = START;
    long count = 0;
    for (byte value : text.getBytes(UTF_8)) {
      state = tensor[table + state * width + tensor[HEADER + (value & 0xFF)]];
      if (tensor[1] > 1) {
        long unit = tensor[units + state];
        int limit = tensor[units + 2 * states + state];
        count = limit == 0 ? count % unit : count + unit * tensor[units + states + state];
        if (limit > 0 && count >= limit * unit) {
          return false;
        }
      }
    }
    return tensor[HEADER + BYTES + state] == 1;
  }

  /** A state that only links on is left out of a subset, so that fewer subsets differ. */
  private int number(List<Integer> entered, Counter counter) {
    List<Integer> subset = new ArrayList<>();
    for (Integer state : nfa.closure(entered)) {
      if (state == Nfa.END || !nfa.edges.get(state).isEmpty()) {
        subset.add(state);
      }
    }
    Collections.sort(subset);
    Integer known = numbers.putIfAbsent(Arrays.asList(subset, counter), subsets.size());
    if (known != null) {
      return known;
    }
    if (subsets.size() == MAX_STATES) {
      throw Nfa.tooLarge();
    }
    subsets.add(subset);
    counters.add(counter);
    return subsets.size() - 1;
  }

  /** Returns the next state for each byte. */
  private char[] row(List<Integer> subset) {
    List<Edge> edges = new ArrayList<>();
    for (int state : subset) {
      edges.addAll(nfa.edges.get(state));
    }
    BitSet cuts = new BitSet();
    for (Edge edge : edges) {
      cuts.set(edge.first);
      cuts.set(edge.last + 1);
    }
    boundaries.or(cuts);
    char[] row = new char[BYTES];
    int first = cuts.nextSetBit(0);
    for (int stop; (stop = cuts.nextSetBit(first + 1)) > 0; first = stop) {
      Arrays.fill(row, first, stop, (char) after(edges, first));
    }
    return row;
  }

  private int after(List<Edge> edges, int value) {
    nfa.spend(1 + edges.size() / 8);
    List<Integer> targets = new ArrayList<>();
    Counter counter = null;
    for (Edge edge : edges) {
      if (edge.first <= value && value <= edge.last) {
        if (counter != null && !counter.equals(edge.counter)) {
          throw new InputException(
              "Java cannot enforce maxLength or maxItems in a branch of anyOf that starts like"
                  + " another: compile the schema with `onnxbake grammar`");
        }
        counter = edge.counter;
        targets.add(edge.target);
      }
    }
    return counter == null ? 0 : number(targets, counter);
  }

  /** Bytes that every state treats alike share a class, and so a column of the table. */
  private int[] layOut() {
    int states = rows.size();
    int[] classes = new int[BYTES];
    Map<String, Integer> columns = new LinkedHashMap<>();
    for (int value = 0; value < BYTES; value++) {
      boolean isLikePrevious = value > 0 && !boundaries.get(value);
      classes[value] = isLikePrevious ? classes[value - 1] : classOf(value, columns);
    }
    int width = columns.size();
    int table = HEADER + BYTES + states;
    int units = table + states * width;
    boolean counts = Collections.frequency(counters, Counter.NONE) < states;
    int[] header = {SIGNATURE, counts ? 2 : 1, states, width};
    int[] tensor = Arrays.copyOf(header, units + (counts ? 3 * states : 0));
    System.arraycopy(classes, 0, tensor, HEADER, BYTES);
    for (Map.Entry<String, Integer> column : columns.entrySet()) {
      char[] targets = column.getKey().toCharArray();
      for (int state = 0, at = table + column.getValue(); state < states; state++, at += width) {
        tensor[at] = targets[state];
      }
    }
    for (int state = 0; state < states; state++) {
      tensor[HEADER + BYTES + state] = subsets.get(state).contains(Nfa.END) ? 1 : 0;
      if (counts) {
        tensor[units + state] = counters.get(state).unit;
        tensor[units + states + state] = counters.get(state).step;
        tensor[units + 2 * states + state] = counters.get(state).limit;
      }
    }
    return tensor;
  }

  private int classOf(int value, Map<String, Integer> columns) {
    nfa.spend(rows.size() / 32);
    char[] targets = new char[rows.size()];
    for (int state = 0; state < targets.length; state++) {
      targets[state] = rows.get(state)[value];
    }
    Integer known = columns.putIfAbsent(new String(targets), columns.size());
    return known == null ? columns.size() - 1 : known;
  }
}
