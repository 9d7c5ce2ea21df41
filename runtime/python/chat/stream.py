"""`Stream`, the iterator over the pieces of an answer."""

import threading
from collections.abc import Callable, Iterator
from typing import Protocol, Self

from onnxbake.calling.cancellation import Cancellation, raise_if_cancelled
from onnxbake.calling.outputs import Response, Result
from onnxbake.chat.paused_search import PausedSearch
from onnxbake.errors import CancelledError, OnnxbakeError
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
    A constrained answer that is cut short raises `IncompleteAnswerError` after its last piece.
    """

    def __init__(
        self,
        search: PausedSearch,
        cancellation: Cancellation,
        check_answer: Callable[[Result], None],
        turn: Turn | None = None,
    ) -> None:
        self._search: PausedSearch | None = search
        self._cancellation, self._check_answer, self._turn = cancellation, check_answer, turn
        # The caller's cancellation may serve other calls too, so `close` must not cancel that one.
        self._running_call = cancellation._child()
        self._unread = search.so_far.output
        self._result: Result | None = None
        self._lock = threading.RLock()
        self._one_reader = threading.Lock()

    @property
    def result(self) -> Result:
        """The whole answer, with its ids and why it ended. The stream must be read to its end."""
        if self._result is None:
            raise OnnxbakeError("the stream has no result, as it was not read to its end")
        return self._result

    @property
    def response(self) -> Response:
        """As `result`, with the reasoning and the calls of tools, which are in no piece."""
        return Response.of(self.result)

    def __next__(self) -> str:
        try:
            with self._one_reader:
                return self._next_piece()
        except BaseException as error:
            was_closed = self._search is None
            self.close()  # The end of the answer and an error both end the stream.
            if was_closed and isinstance(error, CancelledError):
                raise StopIteration from None
            raise

    def _next_piece(self) -> str:
        piece, self._unread = self._unread, ""
        while True:
            with self._lock:  # Once `close` has returned, no turn may be kept.
                if (search := self._search) is None:
                    raise StopIteration
                raise_if_cancelled(self._cancellation)
                if self._turn:
                    self._turn.check()
                if piece:
                    return piece
                if search.has_ended:
                    self._finish(search)
                    raise StopIteration
            piece = search.resume(self._running_call)

    def _finish(self, search: PausedSearch) -> None:
        self._check_answer(search.so_far)
        if self._turn:
            self._turn.commit(search.so_far, search.state)
        self._result = search.so_far

    def close(self) -> None:
        """Gives up the rest of the answer. A loop over it in another thread ends at once."""
        with self._lock:
            self._search = self._turn = None
        self._running_call.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
