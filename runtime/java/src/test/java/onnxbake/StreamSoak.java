package onnxbake;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * {@code make soak-streams}, on Linux. The heap is resident from the start, so any growth is
 * native. It is also too large to fill up, so the garbage collector runs only if it is asked to.
 */
class StreamSoak {
  private static final int ROUNDS = 10;
  private static final int STREAMS = 100;
  private static final double MAX_GROWTH_MB = 20;
  private static final String TEXT = "Tell me a story about a bus that was late.";
  private static final GenerateOptions OPTIONS =
      new GenerateOptions().withMinNewTokens(3).withMaxNewTokens(3).withChunkTokens(1);

  @Test
  void aThousandStreamsKeepResidentMemoryFlat() throws Exception {
    List<Double> resident = new ArrayList<>();
    try (var bundle = Bundle.open(System.getProperty("bundle"), 1)) {
      List<String> expected = bundle.stream(TEXT, OPTIONS).toList();
      assertTrue(expected.size() > 1, "a stream of one piece cannot be abandoned");
      for (int count = 1; count <= ROUNDS * STREAMS; count++) {
        Stream<String> stream = bundle.stream(TEXT, OPTIONS);
        if (count % 3 != 0) {
          assertEquals(expected, stream.toList());
        } else {
          assertEquals(expected.get(0), stream.findFirst().orElseThrow());
          if (count % 2 == 0) {
            stream.close();
          }
        }
        if (count % STREAMS == 0) {
          resident.add(Soak.residentMegabytes());
          System.out.printf("%5d streams: %.1f MB%n", count, resident.get(resident.size() - 1));
        }
      }
    }
    double growth = resident.get(ROUNDS - 1) - resident.get(ROUNDS / 2 - 1);
    assertTrue(growth < MAX_GROWTH_MB, "the second half added " + growth + " MB");
  }
}
