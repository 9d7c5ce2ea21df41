package onnxbake;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import ai.onnxruntime.OrtException;
import android.system.Os;
import java.util.List;
import org.junit.jupiter.api.Test;

/** These use stand-ins, so that no real runtime starts with its telemetry on. */
class TelemetryTest {
  @Test
  void byDefaultTheVariableIsSetBeforeTheRuntimeStarts() throws OrtException {
    boolean byDefault = new OpenOptions().keepsTelemetry;
    assertFalse(byDefault);
    assertEquals(List.of("ORT_DISABLE_TELEMETRY=1", "off"), calls(byDefault, null));
    assertEquals(List.of("off"), calls(byDefault, "1"));
  }

  @Test
  void theOptionOrTheVariableKeepsItOn() throws OrtException {
    var keeping = new OpenOptions().withTelemetry(true).withThreads(1).withChecksum(false);
    assertEquals(List.of(), calls(keeping.keepsTelemetry, null));
    assertEquals(List.of(), calls(false, "0"));
  }

  private static List<String> calls(boolean isAskedFor, String variable) throws OrtException {
    Os.CALLS.clear();
    Telemetry.apply(isAskedFor, variable, () -> Os.CALLS.add("off"));
    return Os.CALLS;
  }
}
