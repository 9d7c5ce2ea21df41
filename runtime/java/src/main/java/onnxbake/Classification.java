package onnxbake;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The label or the choice that scores best for a text, and the scores of all of them. */
public final class Classification {
  private final String label;
  private final float score;
  private final Map<String, Float> scores;

  private Classification(String label, float score, Map<String, Float> scores) {
    this.label = label;
    this.score = score;
    this.scores = Collections.unmodifiableMap(scores);
  }

  /** {@code labels} are the metadata's or the call's, and name the columns of the scores. */
  static List<Classification> read(Outputs outputs, List<?> labels) {
    return read(outputs.texts("label"), outputs.vectors("scores"), labels);
  }

  /** Reads the result of a call with {@code score_choices}, for one prompt. */
  static Classification readChoice(Outputs outputs, List<String> choices) {
    float[] scores = outputs.floats("choice_scores");
    int best = 0;
    for (int at = 1; at < scores.length; at++) {
      best = scores[at] > scores[best] ? at : best;
    }
    return read(choices.subList(best, best + 1), Collections.singletonList(scores), choices).get(0);
  }

  private static List<Classification> read(List<String> best, List<float[]> all, List<?> labels) {
    List<Classification> rows = new ArrayList<>();
    for (float[] scores : all) {
      Map<String, Float> byLabel = new LinkedHashMap<>();
      for (int at = 0; at < scores.length; at++) {
        byLabel.put((String) labels.get(at), scores[at]);
      }
      rows.add(
          new Classification(best.get(rows.size()), Collections.max(byLabel.values()), byLabel));
    }
    return rows;
  }

  public String label() {
    return label;
  }

  /** The score of {@link #label}. */
  public float score() {
    return score;
  }

  /** The score of every label, in their own order. The map cannot be changed. */
  public Map<String, Float> scores() {
    return scores;
  }

  @Override
  public String toString() {
    return "Classification[label=" + label + ", score=" + score + ", scores=" + scores + "]";
  }
}
