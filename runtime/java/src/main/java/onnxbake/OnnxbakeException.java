package onnxbake;

/** The base of this library's exceptions. Each message is one line, with the cause and the cure. */
public abstract class OnnxbakeException extends RuntimeException {
  private static final long serialVersionUID = 1;

  OnnxbakeException(String message, Throwable cause) {
    super(message, cause);
  }
}
