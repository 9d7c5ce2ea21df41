package onnxbake;

import java.io.File;
import java.io.IOException;
import java.util.Scanner;

/** The system's free memory. The model uses native memory, so the size of the heap says nothing. */
final class Memory {
  static final long UNKNOWN = Long.MAX_VALUE;

  private Memory() {}

  /** The bytes that can be had without swapping. Only Linux and Android tell that. */
  static long available() {
    return availableIn(new File("/proc/meminfo"));
  }

  static long availableIn(File meminfo) {
    try (Scanner text = new Scanner(meminfo, "US-ASCII")) {
      boolean isListed = text.findWithinHorizon("MemAvailable: *(\\d+) kB", 0) != null;
      return isListed ? Long.parseLong(text.match().group(1)) << 10 : UNKNOWN;
    } catch (IOException error) {
      return UNKNOWN;
    }
  }
}
