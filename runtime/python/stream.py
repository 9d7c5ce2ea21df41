"""`Stream`, the iterator over the pieces of an answer."""

from collections.abc import Iterator
from typing import Protocol, Self

from onnxbake.cancellation import Cancellation, raise_if_cancelled
from onnxbake.errors import OnnxbakeError
from onnxbake.outputs import Result
from onnxbake.paused_search import PausedSearch
from onnxbake.tensors import Tensors


class Turn(Protocol):
    """The turn of a conversation that a stream answers."""

    def check(self) -> None:
        """Raises if the conversation has moved on, so that the answer is of no use."""

    def commit(self, result: Result, state: Tensors) -> None: ...


class Stream(Iterator[str]):
    """The pieces of one answer, none of which is empty. Joined, they are what `generate` returns.

    The model runs only while the next piece is asked for, so it is safe to stop reading at any
    time. The stream's memory is freed when it ends, is closed, or is no longer referred to.
    """

    def __init__(
        self, search: PausedSearch, cancellation: Cancellation, turn: Turn | None = None
    ) -> None:
        self._search: PausedSearch | None = search
        self._cancellation, self._turn = cancellation, turn
        self._unread = search.so_far.output
        self._result: Result | None = None

    @property
    def result(self) -> Result:
        """The whole answer, with its ids and why it ended. The stream must be read to its end."""
        if self._result is None:
            raise OnnxbakeError("the stream has no result, as it was not read to its end")
        return self._result

    def __next__(self) -> str:
        # The search is put back only after a piece, so that an error ends the stream.
        search, self._search = self._search, None
        if search is None:
            raise StopIteration
        piece, self._unread = self._unread, ""
        while True:
            raise_if_cancelled(self._cancellation)
            if self._turn:
                self._turn.check()
            if piece:
                self._search = search
                return piece
            if search.has_ended:
                break
            piece = search.resume()
        if self._turn:
            self._turn.commit(search.so_far, search.state)
        self._result = search.so_far
        self.close()
        raise StopIteration

    def close(self) -> None:
        """Gives up the rest of the answer. To stop it from another thread, use a `Cancellation`."""
        self._search = self._turn = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
