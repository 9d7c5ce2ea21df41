"""The errors and warnings of onnxbake. Each message is one line, with the cause and the cure."""


class OnnxbakeError(Exception):
    """The base of all errors."""


class BakeError(OnnxbakeError):
    """A model cannot be baked as asked."""


class BundleError(OnnxbakeError):
    """A file cannot be opened or run as a bundle, or memory has run out."""


class InputError(OnnxbakeError, ValueError):
    """A text or a parameter is refused. The bundle still works."""


class CancelledError(OnnxbakeError):
    """A call was ended through its `Cancellation`."""


class TruncationWarning(UserWarning):
    """The model read only a part of a text."""


def one_line(error: BaseException) -> str:
    """Returns another library's error message as one short line, to be quoted in ours."""
    cause = str(error).rpartition("Status Message:")[2]  # ONNX Runtime puts the cause last.
    return " ".join(cause.split())[:300] or type(error).__name__
