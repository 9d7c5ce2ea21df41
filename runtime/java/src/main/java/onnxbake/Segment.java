package onnxbake;

import java.util.ArrayList;
import java.util.List;

/** A stretch of speech in a {@link Transcript}. */
public final class Segment {
  private final String text;
  private final double start;
  private final double end;

  private Segment(String text, double start, double end) {
    this.text = text;
    this.start = start;
    this.end = end;
  }

  static List<Segment> read(Outputs outputs) {
    float[] starts = outputs.floats("start");
    float[] ends = outputs.floats("end");
    List<Segment> segments = new ArrayList<>();
    for (String text : outputs.texts("segment")) {
      int at = segments.size();
      segments.add(new Segment(withoutOuterSpaces(text), seconds(starts[at]), seconds(ends[at])));
    }
    return segments;
  }

  /** Rounds to hundredths, of which a float holds no exact one. */
  static double seconds(float time) {
    return Math.round(time * 100.0) / 100.0;
  }

  static String withoutOuterSpaces(String text) {
    return text.replaceAll("^ +| +\\z", "");
  }

  public String text() {
    return text;
  }

  /** The seconds from the start of the recording. */
  public double start() {
    return start;
  }

  public double end() {
    return end;
  }

  @Override
  public String toString() {
    return "Segment[text=" + text + ", start=" + start + ", end=" + end + "]";
  }
}
