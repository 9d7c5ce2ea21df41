package onnxbake;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;

/** The system's free memory. The model uses native memory, so the size of the heap says nothing. */
final class Memory {
  static final long UNKNOWN = Long.MAX_VALUE;

  private static final String AVAILABLE = "MemAvailable:";

  private Memory() {}

  /** The bytes that can be had without swapping. Only Linux and Android tell that. */
  static long available() {
    return availableIn(new File("/proc/meminfo"));
  }

  static long availableIn(File meminfo) {
    try (BufferedReader lines =
        new BufferedReader(new InputStreamReader(new FileInputStream(meminfo), US_ASCII))) {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        if (line.startsWith(AVAILABLE)) {
          return Long.parseLong(line.substring(AVAILABLE.length()).replace("kB", "").trim()) << 10;
        }
      }
      return UNKNOWN;
    } catch (IOException | NumberFormatException error) {
      return UNKNOWN;
    }
  }
}
