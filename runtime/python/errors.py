"""The errors and warnings of onnxbake. Each message is one line, with the cause and the cure."""

import inspect
import warnings
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnxbake.calling.outputs import Result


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


class IncompleteAnswerError(OnnxbakeError):
    """A limit or a stop string ended an answer before it met its choices, regex or schema."""

    partial: str
    """The text of the first answer that is incomplete."""

    results: "list[list[Result]]"
    """All that the call gave, complete or not, in the form that `Bundle.run` returns."""

    def __init__(self, message: str, partial: str, results: "list[list[Result]]") -> None:
        super().__init__(message)
        self.partial, self.results = partial, results

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets the error pass between processes, which would otherwise keep only its message."""
        return type(self), (str(self), self.partial, self.results)


class TruncationWarning(UserWarning):
    """The model read only a part of a text."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the line where the user's program called onnxbake, however deep this call is."""
    frame, level, outermost = inspect.currentframe(), 1, 1
    while frame:
        if frame.f_globals.get("__name__", "").partition(".")[0] == "onnxbake":
            outermost = level
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=outermost + 1)


def one_line(error: BaseException) -> str:
    """Returns another library's error message as one short line, to be quoted in ours."""
    cause = str(error).rpartition("Status Message:")[2]  # ONNX Runtime puts the cause last.
    return " ".join(cause.split())[:300] or type(error).__name__
