package onnxbake;

/**
 * A call was ended by its {@link Cancellation}, because its bundle, stream or conversation was
 * closed, or because its conversation went on without it.
 */
public final class CancelledException extends OnnxbakeException {
  private static final long serialVersionUID = 1;

  CancelledException(String message) {
    super(message, null);
  }
}
