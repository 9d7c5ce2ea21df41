package onnxbake;

import java.util.ArrayList;
import java.util.List;

/** A slice of a text, with a label such as {@code PER}. */
public final class Entity {
  private final String label;
  private final String text;
  private final float score;
  private final int start;
  private final int end;

  private Entity(String label, String text, float score, int start, int end) {
    this.label = label;
    this.text = text;
    this.score = score;
    this.start = start;
    this.end = end;
  }

  /**
   * Returns each row's entities. The graph's offsets count code points, and Java's count UTF-16
   * units. Each entity is found from the one before it, so a long text is walked only once.
   */
  static List<List<Entity>> read(Outputs outputs) {
    long[] rows = outputs.longs("row");
    List<String> labels = outputs.texts("label");
    List<String> texts = outputs.texts("entity");
    float[] scores = outputs.floats("scores");
    long[] starts = outputs.longs("start");
    long[] ends = outputs.longs("end");
    String[] sources = outputs.sources("text");

    List<List<Entity>> byRow = new ArrayList<>();
    for (int row = 0; row < sources.length; row++) {
      byRow.add(new ArrayList<>());
    }
    for (int at = 0, start = 0; at < rows.length; at++) {
      int row = (int) rows[at];
      boolean isFirst = at == 0 || rows[at - 1] != row;
      long skipped = starts[at] - (isFirst ? 0 : starts[at - 1]);
      start = sources[row].offsetByCodePoints(isFirst ? 0 : start, (int) skipped);
      int end = sources[row].offsetByCodePoints(start, (int) (ends[at] - starts[at]));
      byRow.get(row).add(new Entity(labels.get(at), texts.get(at), scores[at], start, end));
    }
    return byRow;
  }

  public String label() {
    return label;
  }

  /** The same as {@code substring(start(), end())} of the text that it was found in. */
  public String text() {
    return text;
  }

  /** The mean probability of its tokens. */
  public float score() {
    return score;
  }

  /** The index of its first {@code char}. */
  public int start() {
    return start;
  }

  /** The index after its last {@code char}. */
  public int end() {
    return end;
  }

  @Override
  public String toString() {
    String offsets = ", start=" + start + ", end=" + end;
    return "Entity[label=" + label + ", text=" + text + ", score=" + score + offsets + "]";
  }
}
