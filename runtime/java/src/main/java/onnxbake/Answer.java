package onnxbake;

import java.util.ArrayList;
import java.util.List;

/** A slice of a context. No answer is the empty string, with both offsets 0. */
public final class Answer {
  private final String answer;
  private final float score;
  private final int start;
  private final int end;

  private Answer(String answer, float score, int start, int end) {
    this.answer = answer;
    this.score = score;
    this.start = start;
    this.end = end;
  }

  /** The graph's offsets count code points, and Java's count UTF-16 units. */
  static List<Answer> read(Outputs outputs) {
    List<String> texts = outputs.texts("answer");
    float[] scores = outputs.floats("scores");
    long[] starts = outputs.longs("start");
    long[] ends = outputs.longs("end");

    List<Answer> answers = new ArrayList<>();
    for (int row = 0; row < scores.length; row++) {
      String context = outputs.sources("context")[row];
      int start = context.offsetByCodePoints(0, (int) starts[row]);
      int end = context.offsetByCodePoints(0, (int) ends[row]);
      answers.add(new Answer(texts.get(row), scores[row], start, end));
    }
    return answers;
  }

  /** The same as {@code context.substring(start(), end())}. */
  public String answer() {
    return answer;
  }

  /** A sum of probabilities over windows, so it can exceed 1. */
  public float score() {
    return score;
  }

  /** The index of the answer's first {@code char} in the context. */
  public int start() {
    return start;
  }

  /** The index after its last {@code char}. */
  public int end() {
    return end;
  }

  @Override
  public String toString() {
    return "Answer[answer="
        + answer
        + ", score="
        + score
        + ", start="
        + start
        + ", end="
        + end
        + "]";
  }
}
