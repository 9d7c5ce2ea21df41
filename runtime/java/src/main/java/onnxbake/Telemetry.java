package onnxbake;

import ai.onnxruntime.OrtException;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * Turns ONNX Runtime's telemetry off, unless the caller asks to keep it.
 *
 * <p>Only the environment variable stops all of it, and only if it is set before the runtime
 * starts. Android lets a program set it. Other JVMs do not, and there the runtime's API stops what
 * it can.
 */
final class Telemetry {
  static final String VARIABLE = "ORT_DISABLE_TELEMETRY";

  /** Starts ONNX Runtime if it has not started, and calls its API. */
  interface Switch {
    void turnOff() throws OrtException;
  }

  private Telemetry() {}

  /** {@code variable} is the value of {@link #VARIABLE}, or null if it is not set. */
  static void apply(boolean isAskedFor, String variable, Switch runtime) throws OrtException {
    if (isAskedFor || "0".equals(variable)) {
      return;
    }
    if (variable == null) {
      setVariableOnAndroid();
    }
    runtime.turnOff();
  }

  private static void setVariableOnAndroid() {
    try {
      Class.forName("android.system.Os")
          .getMethod("setenv", String.class, String.class, boolean.class)
          .invoke(null, VARIABLE, "1", false);
    } catch (ReflectiveOperationException error) {
      Logger.getLogger("onnxbake").log(Level.FINE, "this JVM cannot set " + VARIABLE, error);
    }
  }
}
