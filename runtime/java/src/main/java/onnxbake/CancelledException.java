package onnxbake;

/** A call was ended by its {@link Cancellation}, or because its bundle was closed. */
public final class CancelledException extends OnnxbakeException {
  private static final long serialVersionUID = 1;

  CancelledException(String message) {
    super(message, null);
  }
}
