package onnxbake;

import static java.util.Spliterator.NONNULL;
import static java.util.Spliterator.ORDERED;
import static java.util.Spliterators.spliteratorUnknownSize;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.logging.Logger;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/**
 * The segments of a recording, which is transcribed as they are read. One thread at a time may read
 * them. Between calls this holds no memory of ONNX Runtime, so it needs no closing.
 */
public final class SegmentStream implements Iterator<Segment> {
  private static final long LENGTH = 1;
  private static final long PAUSED = 3;

  private final Session session;
  private final Cancellation cancellation;

  /** The audio, the parameters and the last call's state, which is only a few numbers. */
  private final Map<String, Object> values;

  private final StringBuilder text = new StringBuilder();
  private final LongStream.Builder outputIds = LongStream.builder();
  private final List<Segment> segments = new ArrayList<>();
  private int readCount;
  private double position;
  private double duration;

  /** It is null until the last call. */
  private Transcript result;

  /** Makes the first call, which is the only one unless the values have {@code chunk_windows}. */
  SegmentStream(Session session, Map<String, Object> values, Cancellation cancellation) {
    this.session = session;
    this.values = values;
    this.cancellation = cancellation;
    result = session.whileOpen(this::call);
  }

  /**
   * Runs the model until there is a segment, or until the recording ends.
   *
   * @throws CancelledException if the call was cancelled, or the bundle closed, before that
   */
  @Override
  public boolean hasNext() {
    while (readCount == segments.size() && result == null) {
      result = session.whileStillOpen(this::call);
    }
    return readCount < segments.size();
  }

  @Override
  public Segment next() {
    if (!hasNext()) {
      throw new NoSuchElementException("the recording has ended");
    }
    return segments.get(readCount++);
  }

  /** Returns the remaining segments as a lazy stream. */
  public Stream<Segment> stream() {
    return StreamSupport.stream(spliteratorUnknownSize(this, ORDERED | NONNULL), false);
  }

  /** The seconds of the recording that the model has gone through. */
  public double position() {
    return position;
  }

  public double duration() {
    return duration;
  }

  /**
   * Returns the whole transcript.
   *
   * @throws IllegalStateException if the segments have not been read to their end
   */
  public Transcript result() {
    if (result == null) {
      throw new IllegalStateException("the recording has not ended: read all its segments first");
    }
    return result;
  }

  private Transcript call() {
    return session.runAndReadState(values, cancellation, this::take);
  }

  /** Adds what one call has returned. Returns the transcript if that was the last, or else null. */
  private Transcript take(Outputs outputs) {
    session.stateInputs.forEach((output, input) -> values.put(input, outputs.numbers(output)));
    text.append(outputs.texts("output").get(0));
    LongStream.of(outputs.longs("output_ids")).forEach(outputIds);
    segments.addAll(Segment.read(outputs));
    position = Segment.seconds(outputs.floats("position")[0]);
    duration = Segment.seconds(outputs.floats("duration")[0]);
    long reason = outputs.longs("finish_reason")[0];
    if (reason == PAUSED) {
      return null;
    }
    if (reason == LENGTH) {
      Logger.getLogger("onnxbake")
          .warning("the text of a window was cut short at the limit of max_new_tokens");
    }
    String language = outputs.texts("spoken_language").get(0);
    String whole = Segment.withoutOuterSpaces(text.toString());
    long[] ids = outputIds.build().toArray();
    return new Transcript(whole, language, segments, duration, ids, reason == LENGTH);
  }
}
