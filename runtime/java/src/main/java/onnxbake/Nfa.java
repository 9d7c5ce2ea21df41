package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * A nondeterministic automaton over bytes, which is built from its end to its start.
 *
 * <p>A method that adds states is given the state that follows them, and returns the one at which
 * they begin. It returns {@link #NOWHERE} if no text gets through. So whatever the automaton has
 * read can be completed.
 */
final class Nfa {
  static final int NOWHERE = -1;

  /** The only state in which a text may end. */
  static final int END = 0;

  private static final int MAX_STEPS = 4_000_000;
  private static final int STEPS_A_STATE = 12;

  /** The bytes from {@code first} to {@code last} lead to {@code target}. */
  static final class Edge {
    final int first;
    final int last;
    final int target;
    final Counter counter;

    Edge(int first, int last, int target, Counter counter) {
      this.first = first;
      this.last = last;
      this.target = target;
      this.counter = counter;
    }
  }

  final List<List<Edge>> edges = new ArrayList<>();

  /** For each state, those that it leads to without reading anything. */
  final List<List<Integer>> links = new ArrayList<>();

  private int steps;

  Nfa() {
    state();
  }

  static InputException tooLarge() {
    return new InputException(
        "the JSON schema is too large: cut its longest enum, lower its minLength and minItems or the depth of its"
            + " JsonLimits, or split it");
  }

  /** Counts work, so that any schema ends within about a second. */
  void spend(int more) {
    steps += more;
    if (steps > MAX_STEPS) {
      throw tooLarge();
    }
  }

  /** Returns a new state, which leads nowhere yet. */
  int state() {
    spend(STEPS_A_STATE);
    edges.add(new ArrayList<>(1));
    links.add(new ArrayList<>(0));
    return links.size() - 1;
  }

  void link(int state, int target) {
    if (target != NOWHERE) {
      links.get(state).add(target);
    }
  }

  int either(int first, int second) {
    if (first == NOWHERE || second == NOWHERE) {
      return first == NOWHERE ? second : first;
    }
    int state = state();
    link(state, first);
    link(state, second);
    return state;
  }

  int text(String text, Counter counter, int then) {
    byte[] bytes = text.getBytes(UTF_8);
    for (int at = bytes.length - 1; at >= 0 && then != NOWHERE; at--) {
      int state = state();
      edges.get(state).add(new Edge(bytes[at] & 0xFF, bytes[at] & 0xFF, then, counter));
      then = state;
    }
    return then;
  }

  /** Adds one of the {@link Automata}. A byte that can end it has the counter {@code atEnd}. */
  int automaton(int[][] states, Counter within, Counter atEnd, int then) {
    if (then == NOWHERE) {
      return NOWHERE;
    }
    int start = links.size();
    for (int[] values : states) {
      int state = state();
      link(state, values[0] == 1 ? then : NOWHERE);
      for (int at = 1; at < values.length; at += 3) {
        Counter counter = states[values[at + 2]][0] == 1 ? atEnd : within;
        edges.get(state).add(new Edge(values[at], values[at + 1], start + values[at + 2], counter));
      }
    }
    return start;
  }

  /**
   * Returns a start that reads what {@code start} reads, except these texts. From {@code start} on,
   * no byte may have two edges. Each text is followed in copies of the states, and cut at its end.
   */
  int without(int start, Iterable<String> texts) {
    int root = copy(start);
    Set<Integer> copies = new HashSet<>();
    for (String text : texts) {
      byte[] bytes = text.getBytes(UTF_8);
      int state = root;
      for (int at = 0; at < bytes.length; at++) {
        int value = bytes[at] & 0xFF;
        Edge edge = remove(edges.get(state), value);
        if (at < bytes.length - 1) {
          int next = copies.contains(edge.target) ? edge.target : copy(edge.target);
          copies.add(next);
          edges.get(state).add(new Edge(value, value, next, edge.counter));
          state = next;
        }
      }
    }
    return root;
  }

  /** Returns the states that these lead to without reading, among which are they themselves. */
  List<Integer> closure(List<Integer> states) {
    Set<Integer> seen = new HashSet<>(states);
    List<Integer> found = new ArrayList<>(seen);
    for (int at = 0; at < found.size(); at++) {
      for (Integer linked : links.get(found.get(at))) {
        if (seen.add(linked)) {
          found.add(linked);
        }
      }
    }
    spend(found.size());
    return found;
  }

  private int copy(int original) {
    int state = state();
    for (int each : closure(Collections.singletonList(original))) {
      edges.get(state).addAll(edges.get(each));
    }
    return state;
  }

  /** Takes one byte out of the edge that reads it, and returns that edge. */
  private static Edge remove(List<Edge> edges, int value) {
    int at = 0;
    while (value < edges.get(at).first || value > edges.get(at).last) {
      at++;
    }
    Edge edge = edges.remove(at);
    if (edge.first < value) {
      edges.add(new Edge(edge.first, value - 1, edge.target, edge.counter));
    }
    if (value < edge.last) {
      edges.add(new Edge(value + 1, edge.last, edge.target, edge.counter));
    }
    return edge;
  }
}
