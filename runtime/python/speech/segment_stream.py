"""`SegmentStream`, the iterator over the segments of a recording."""

from collections import deque
from collections.abc import Iterator
from typing import Self

import numpy as np

from onnxbake.calling.caller import Caller
from onnxbake.calling.cancellation import Cancellation, raise_if_cancelled
from onnxbake.errors import CancelledError, OnnxbakeError
from onnxbake.speech.transcript import (
    Segment,
    Transcript,
    is_paused,
    read_seconds,
    read_segments,
    read_transcript,
    warn_if_truncated,
)
from onnxbake.tensors import Tensors


class SegmentStream(Iterator[Segment]):
    """The segments that `transcribe` would return, each as soon as its window is done.

    The model runs only while the next segment is asked for, so it is safe to stop at any time.
    """

    def __init__(self, caller: Caller, feeds: Tensors, cancellation: Cancellation) -> None:
        self._caller, self._cancellation = caller, cancellation
        # The caller's cancellation may serve other calls too, so `close` must not cancel that one.
        self._running_call = cancellation._child()
        self._feeds: Tensors | None = {"chunk_windows": np.array([1], np.int64), **feeds}
        self._calls: list[Tensors] = []
        self._unread: deque[Segment] = deque()
        self._call(self._feeds)

    @property
    def position(self) -> float:
        """The seconds of the recording that the model has gone through."""
        return read_seconds(self._calls[-1], "position")[0]

    @property
    def duration(self) -> float:
        return read_seconds(self._calls[-1], "duration")[0]

    @property
    def result(self) -> Transcript:
        """The whole transcript. The stream must be read to its end."""
        if is_paused(self._calls[-1]):
            raise OnnxbakeError("the stream has no result, as it was not read to its end")
        return read_transcript(self._calls)

    def __next__(self) -> Segment:
        try:
            while (feeds := self._feeds) is not None:
                raise_if_cancelled(self._cancellation)
                if self._unread:
                    return self._unread.popleft()
                if not is_paused(self._calls[-1]):
                    break
                self._call({**feeds, **self._caller.next_state(self._calls[-1])})
        except BaseException as error:
            was_closed = self._feeds is None
            self.close()
            if not (was_closed and isinstance(error, CancelledError)):
                raise
        self.close()
        raise StopIteration

    def _call(self, feeds: Tensors) -> None:
        self._calls.append(self._caller.run(feeds, self._running_call, with_state=True))
        self._unread += read_segments(self._calls[-1])
        warn_if_truncated(self._calls[-1])

    def close(self) -> None:
        """Gives up the rest, and frees the samples. A loop in another thread ends at once."""
        self._feeds = None
        self._running_call.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
