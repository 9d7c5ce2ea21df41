"""`Cancellation`, which ends calls from another thread."""

from onnxbake.errors import CancelledError
from onnxbake.session import run_options


class Cancellation:
    """Pass this to calls, and `cancel` ends them from any thread. It cannot be reset."""

    def __init__(self) -> None:
        self._options = run_options()

    def cancel(self) -> None:
        self._options.terminate = True

    @property
    def cancelled(self) -> bool:
        return bool(self._options.terminate)


def raise_if_cancelled(cancellation: Cancellation) -> None:
    if cancellation.cancelled:
        raise CancelledError("the call was cancelled") from None
