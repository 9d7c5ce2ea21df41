package onnxbake;

import static java.util.Collections.unmodifiableList;

import java.util.List;

/** What is said in a recording. Silence has no text, no language and no segments. */
public final class Transcript {
  private final String text;
  private final String language;
  private final List<Segment> segments;
  private final double duration;
  private final long[] outputIds;
  private final boolean truncated;

  Transcript(
      String text,
      String language,
      List<Segment> segments,
      double duration,
      long[] outputIds,
      boolean truncated) {
    this.text = text;
    this.language = language;
    this.segments = unmodifiableList(segments);
    this.duration = duration;
    this.outputIds = outputIds;
    this.truncated = truncated;
  }

  public String text() {
    return text;
  }

  /** The code of the spoken language, such as {@code de}, whether it was given or detected. */
  public String language() {
    return language;
  }

  public List<Segment> segments() {
    return segments;
  }

  /** The length of the recording, in seconds. */
  public double duration() {
    return duration;
  }

  public long[] outputIds() {
    return outputIds.clone();
  }

  /** Whether the text of some window was cut short by the limit on its tokens. */
  public boolean truncated() {
    return truncated;
  }

  @Override
  public String toString() {
    return "Transcript[text=" + text + ", language=" + language + ", duration=" + duration + "]";
  }
}
