package onnxbake;

/** A text or a parameter is refused. The bundle still works. */
public final class InputException extends OnnxbakeException {
  private static final long serialVersionUID = 1;

  InputException(String message) {
    super(message, null);
  }

  InputException(String message, Throwable cause) {
    super(message, cause);
  }
}
