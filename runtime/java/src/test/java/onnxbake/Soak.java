package onnxbake;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;

/** {@code make soak}, on Linux. It fixes the heap's size, so any growth is native. */
class Soak {
  private static final int ROUNDS = 10;
  private static final int CALLS = 1000;
  private static final double MAX_GROWTH_MB = 5;

  @Test
  void tenThousandCallsKeepResidentMemoryFlat() throws Exception {
    List<Case> cases = new ArrayList<>(Collections.nCopies(16, Case.named("t5: one text")));
    for (String name : List.of("bad num_beams", "no text", "beams", "seeded sampling")) {
      cases.add(Case.named("t5: " + name));
    }
    List<Double> resident = new ArrayList<>();
    try (var bundle = Fixtures.open("t5.onnx")) {
      for (int round = 1; round <= ROUNDS; round++) {
        ThreadsTest.checkOnEightThreads(bundle, cases, CALLS);
        resident.add(residentMegabytes());
        System.out.printf("%6d calls: %.1f MB%n", round * CALLS, resident.get(round - 1));
      }
    }
    double growth = resident.get(ROUNDS - 1) - resident.get(ROUNDS / 2 - 1);
    assertTrue(growth < MAX_GROWTH_MB, "the second half added " + growth + " MB");
  }

  static double residentMegabytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.split("VmRSS:")[1].split("kB")[0].trim()) * 1024 / 1e6;
  }
}
