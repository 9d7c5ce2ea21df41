package onnxbake;

import ai.onnxruntime.OrtException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Turns ONNX Runtime's errors into ours. */
final class Failures {
  static final String BUILD = "make one with `onnxbake build MODEL -o FILE`";

  private static final Pattern FAILED_CHECK = Pattern.compile("Name:'\\[onnxbake: (.*?)\\]");
  private static final String EXTENSIONS_DOMAIN = "ai.onnx.contrib";
  private static final int LONGEST_QUOTE = 300;

  private Failures() {}

  static BundleException ofOpening(String path, OrtException error) {
    if (error.getMessage().contains(EXTENSIONS_DOMAIN)) {
      String cure = "register it in the SessionOptions, or bake with --tokenizer graph";
      return new BundleException(path + " needs onnxruntime-extensions: " + cure, error);
    }
    String problem = path + " is no bundle, is damaged, or needs a newer onnxruntime";
    return new BundleException(problem + ": " + BUILD + " (" + oneLine(error) + ")", error);
  }

  /** The graph's own message, if one of its checks caused the error. */
  static OnnxbakeException ofRun(OrtException error) {
    Matcher check = FAILED_CHECK.matcher(error.getMessage());
    return check.find()
        ? new InputException(check.group(1), error)
        : new BundleException("ONNX Runtime failed: " + oneLine(error), error);
  }

  private static String oneLine(OrtException error) {
    String line = error.getMessage().replaceAll("\\s+", " ");
    String cause = line.replaceFirst("^.*Status Message:", "").trim();
    return cause.substring(0, Math.min(cause.length(), LONGEST_QUOTE));
  }
}
