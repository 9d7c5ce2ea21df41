"""`Cancellation`, which ends calls from another thread."""

import weakref

from onnxbake.errors import CancelledError
from onnxbake.opening.session import run_options


class Cancellation:
    """Pass this to calls, and `cancel` ends them from any thread. It cannot be reset."""

    def __init__(self) -> None:
        self._options = run_options()
        self._children: set[weakref.ref[Cancellation]] = set()

    def cancel(self) -> None:
        self._options.terminate = True
        for reference in self._children.copy():  # Other threads may add and remove some.
            if child := reference():
                child.cancel()

    @property
    def cancelled(self) -> bool:
        return bool(self._options.terminate)

    def _child(self) -> "Cancellation":
        """Returns one that is cancelled with this one, and can also be cancelled by itself."""
        child = Cancellation()
        self._children.add(weakref.ref(child, self._children.discard))
        if self.cancelled:
            child.cancel()
        return child


def raise_if_cancelled(cancellation: Cancellation) -> None:
    if cancellation.cancelled:
        raise CancelledError("the call was cancelled") from None
