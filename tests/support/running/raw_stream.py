"""Streams from a bundle as a caller with no wrapper does."""

import functools
from typing import NamedTuple

from onnxbake import tensors
from onnxbake.opening.session import open_session
from tests.support.running.raw_session import run_session

PAUSED = 3


class Piece(NamedTuple):
    text: str
    ids: list
    finish_reason: int
    outputs: dict

    @property
    def state(self):
        """The inputs with which the next call goes on."""
        names = (name for name in self.outputs if name.startswith("next_state."))
        return {name.removeprefix("next_"): self.outputs[name] for name in names}


class RawStream:
    def __init__(self, path):
        self.session, self.metadata = open_session(path, threads=1)

    def run(self, text=(), state=None, **parameters):
        return run_session(self.session, state or {}, text_utf8=text, **parameters)

    def call(self, text=(), state=None, **parameters):
        """Returns the first result of one call."""
        outputs = self.run(text, state, **parameters)
        text = tensors.from_utf8_rows(outputs["output_utf8"])[0]  # It fails inside a character.
        ids = tensors.from_ids(outputs["output_ids"][0, 0])
        return Piece(text, ids, outputs["finish_reason"][0, 0], outputs)

    def pieces(self, text, state=None, role=(), **parameters):
        found = [self.call(text, state, role=role, **parameters)]
        while found[-1].finish_reason == PAUSED:
            found.append(self.call((), found[-1].state, **parameters))
        return found


opened = functools.cache(RawStream)


def joined(pieces):
    """Returns the text, the ids and the finish reason of an answer that came in these pieces."""
    ids = [token for piece in pieces for token in piece.ids]
    return "".join(piece.text for piece in pieces), ids, pieces[-1].finish_reason
