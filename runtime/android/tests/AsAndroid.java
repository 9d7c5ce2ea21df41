package onnxbake;

import org.junit.platform.console.ConsoleLauncher;

/** Runs JUnit in a JVM that ONNX Runtime takes for Android's, so that it loads as in an app. */
final class AsAndroid {
  private AsAndroid() {}

  public static void main(String[] arguments) {
    System.setProperty("java.vendor", "The Android Project"); // The JVM overrides a -D flag.
    ConsoleLauncher.main(arguments);
  }
}
