package onnxbake;

/** A file cannot be opened or run as a bundle, or memory has run out. */
public final class BundleException extends OnnxbakeException {
  private static final long serialVersionUID = 1;

  BundleException(String message) {
    super(message, null);
  }

  BundleException(String message, Throwable cause) {
    super(message, cause);
  }
}
