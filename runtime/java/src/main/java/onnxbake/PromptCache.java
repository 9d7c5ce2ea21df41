package onnxbake;

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.Iterator;
import java.util.Map;
import java.util.function.Predicate;

/**
 * The states of a bundle's recent prompts, from which a later call starts.
 *
 * <p>The graph itself compares the two prompts' tokens, and reads again all from the first that
 * differs. So the choice of a state decides only how long a call takes, and never its result.
 */
final class PromptCache {
  // A new state replaces an old one if it starts with all of its tokens but a few. They are few if
  // they are within both this number and this share.
  private static final int FEW_TOKENS = 256;
  private static final double FEW_TOKENS_SHARE = 0.25;

  private static final class Entry {
    final String scope;
    final String text;
    final long[] ids;
    final ModelState state;

    /** The text counts too, since a long one may have been cut to a small state. */
    final long bytes;

    Entry(String scope, String text, long[] ids, ModelState state) {
      this.scope = scope;
      this.text = text;
      this.ids = ids;
      this.state = state;
      this.bytes = state.bytes + 2L * (scope.length() + text.length()) + 8L * ids.length;
    }
  }

  final long mostBytes;

  /** The most recently used entry is the first. */
  private final Deque<Entry> entries = new ArrayDeque<>();

  private long bytes;

  PromptCache(long mostBytes) {
    this.mostBytes = mostBytes;
  }

  /**
   * Returns one text for the inputs of a call. It starts alike where their prompts start alike. The
   * tools follow any system message, as in most templates.
   */
  static String textOf(Map<String, Object> prompt, Map<String, Object> parameters) {
    String[] rows = (String[]) prompt.get("text");
    long[] roles = (long[]) prompt.getOrDefault("role", new long[] {Message.Role.USER.ordinal()});
    String[] tools = (String[]) parameters.getOrDefault(Signature.TOOLS, new String[0]);
    int afterSystem = roles[0] == Message.Role.SYSTEM.ordinal() ? 1 : 0;
    StringBuilder text = new StringBuilder();
    for (int row = 0; row < rows.length; row++) {
      if (row == afterSystem) {
        Arrays.stream(tools).forEach(text::append);
      }
      text.append((char) roles[row]).append(rows[row]);
    }
    return text.toString();
  }

  /**
   * Returns the state in this scope that shares most with the text, or null if the scope has none.
   * The caller must release it. Texts that differ from their start still share the baked template.
   */
  synchronized ModelState closest(String scope, String text) {
    Entry best = null;
    int most = -1;
    for (Entry entry : entries) {
      int shared = entry.scope.equals(scope) ? sharedLength(entry.text, text) : -1;
      if (shared > most) {
        best = entry;
        most = shared;
      }
    }
    if (best == null) {
      return null;
    }
    entries.remove(best);
    entries.addFirst(best);
    return best.state.retain();
  }

  /** Keeps the state of a prompt if it fits, and drops those that were used longest ago. */
  synchronized void put(String scope, String text, long[] ids, ModelState state) {
    Entry entry = new Entry(scope, text, ids, state);
    if (entry.bytes > mostBytes) {
      return;
    }
    drop(old -> old.scope.equals(scope) && startsWithMostOf(ids, old.ids));
    drop(old -> bytes + entry.bytes > mostBytes);
    state.retain();
    entries.addFirst(entry);
    bytes += entry.bytes;
  }

  synchronized void clear() {
    drop(old -> true);
  }

  synchronized long bytes() {
    return bytes;
  }

  /** The entries are tested in turn, from the one that was used longest ago. */
  private void drop(Predicate<Entry> isUnwanted) {
    for (Iterator<Entry> oldest = entries.descendingIterator(); oldest.hasNext(); ) {
      Entry entry = oldest.next();
      if (isUnwanted.test(entry)) {
        oldest.remove();
        bytes -= entry.bytes;
        entry.state.release();
      }
    }
  }

  private static int sharedLength(String first, String second) {
    int length = 0;
    int most = Math.min(first.length(), second.length());
    while (length < most && first.charAt(length) == second.charAt(length)) {
      length++;
    }
    return length;
  }

  private static boolean startsWithMostOf(long[] ids, long[] old) {
    double few = Math.min(FEW_TOKENS, old.length * FEW_TOKENS_SHARE);
    for (int at = 0; at < old.length - few; at++) {
      if (at == ids.length || ids[at] != old[at]) {
        return false;
      }
    }
    return true;
  }
}
