package onnxbake;

import ai.onnxruntime.OrtException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Turns ONNX Runtime's errors into ours. */
final class Failures {
  static final String BUILD = "make one with `onnxbake build MODEL -o FILE`";
  private static final String AGAIN = "download or copy it again";

  private static final Pattern FAILED_CHECK = Pattern.compile("Name:'\\[onnxbake: (.*?)\\]");

  /**
   * How C++, ONNX Runtime's arena and the system report a lack of memory, which has no error code.
   */
  private static final Pattern NO_MEMORY =
      Pattern.compile("(?i)bad_alloc|bad allocation|failed to allocate|cannot allocate memory");

  private static final Pattern NOT_FOUND =
      Pattern.compile("(?i)NO_SUCHFILE|no such file|does(n't| not) exist");

  private static final String EXTENSIONS_DOMAIN = "ai.onnx.contrib";
  private static final int LONGEST_QUOTE = 300;

  private Failures() {}

  /** {@code lookedUp} is the path that ONNX Runtime was given. We have found that it exists. */
  static BundleException ofOpening(String path, String lookedUp, OrtException error) {
    if (isOutOfMemory(error)) {
      String cure = "bake with a lower --precision, use a smaller model, or allow more memory";
      return new BundleException("out of memory while loading " + path + ": " + cure, error);
    }
    if (error.getMessage().contains(EXTENSIONS_DOMAIN)) {
      String cure = "register it in the SessionOptions, or bake with --tokenizer graph";
      return new BundleException(path + " needs onnxruntime-extensions: " + cure, error);
    }
    if (lookedUp.codePoints().anyMatch(Character::isSupplementaryCodePoint)
        && NOT_FOUND.matcher(error.getMessage()).find()) {
      String cause = "ONNX Runtime's Java binding garbles an emoji or its like in a path";
      return new BundleException(
          "cannot open " + lookedUp + ": " + cause + ", so rename it", error);
    }
    String problem = path + " is damaged, or needs a newer onnxruntime";
    return new BundleException(
        problem + ": " + AGAIN + ", or upgrade (" + oneLine(error) + ")", error);
  }

  static BundleException ofDamage(String path, String sign) {
    return new BundleException(path + " is damaged or cut short, as " + sign + ": " + AGAIN);
  }

  static BundleException ofChecksum(String path) {
    return ofDamage(path, "its content does not match its checksum");
  }

  static BundleException ofNoModel(String path) {
    String problem = path + " is no bundle, is damaged or is cut short";
    return new BundleException(problem + ": " + AGAIN + ", or " + BUILD);
  }

  /** Returns our error for a failed run. If a check of the graph failed, it has that message. */
  static OnnxbakeException ofRun(OrtException error) {
    Matcher check = FAILED_CHECK.matcher(error.getMessage());
    return check.find()
        ? new InputException(check.group(1), error)
        : new BundleException("ONNX Runtime failed: " + oneLine(error), error);
  }

  static boolean isOutOfMemory(OrtException error) {
    return NO_MEMORY.matcher(error.getMessage()).find();
  }

  static BundleException outOfMemoryInCall(String task, OrtException error) {
    String cure = "give fewer or shorter texts";
    if (task.equals("generate")) {
      cure += ", or lower max_input_length, max_new_tokens, num_beams or num_return_sequences";
    }
    return new BundleException("out of memory in this call: " + cure, error);
  }

  private static String oneLine(OrtException error) {
    String line = error.getMessage().replaceAll("\\s+", " ");
    String cause = line.replaceFirst("^.*Status Message:", "").trim();
    return cause.substring(0, Math.min(cause.length(), LONGEST_QUOTE));
  }
}
