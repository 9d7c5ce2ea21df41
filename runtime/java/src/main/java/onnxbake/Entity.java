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

  /** Returns each row's entities, with offsets that {@link #withOffsetsIn} has yet to convert. */
  static List<List<Entity>> read(Outputs outputs) {
    long[] rows = outputs.longs("row");
    List<String> labels = outputs.texts("label");
    List<String> texts = outputs.texts("entity");
    float[] scores = outputs.floats("scores");
    long[] starts = outputs.longs("start");
    long[] ends = outputs.longs("end");

    List<List<Entity>> byRow = new ArrayList<>();
    for (int count = outputs.bytes("truncated").length; count > 0; count--) {
      byRow.add(new ArrayList<>());
    }
    for (int at = 0; at < rows.length; at++) {
      Entity entity =
          new Entity(labels.get(at), texts.get(at), scores[at], (int) starts[at], (int) ends[at]);
      byRow.get((int) rows[at]).add(entity);
    }
    return byRow;
  }

  /**
   * The graph's offsets count code points, and Java's count UTF-16 units. Each entity is found from
   * the one before it, so a long text is walked only once.
   */
  static List<Entity> withOffsetsIn(String source, List<Entity> entities) {
    List<Entity> converted = new ArrayList<>();
    int codePoints = 0;
    int start = 0;
    for (Entity entity : entities) {
      start = source.offsetByCodePoints(start, entity.start - codePoints);
      codePoints = entity.start;
      int end = source.offsetByCodePoints(start, entity.end - entity.start);
      converted.add(new Entity(entity.label, entity.text, entity.score, start, end));
    }
    return converted;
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
