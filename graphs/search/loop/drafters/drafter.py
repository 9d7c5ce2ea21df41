"""The interface of a drafter, and what a drafted token costs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array
from onnxbake.graphs.model import Rows
from onnxbake.graphs.search.loop.state import ActiveRows, StepOutcome

LONGEST_DRAFT = 11
"""With the row's last token, that is three times the four tokens that a matmul takes at once."""

TOKENS_A_STEP = 1.75
"""What drafting yields in the time of a plain step. A guess has to gain tokens that fast."""


class Request(NamedTuple):
    """The rows of a step, which a drafter is asked to continue."""

    active: ActiveRows
    rows: Rows
    room: Array
    """[rows]: the most tokens that a draft may have."""


class Drafter(ABC):
    """Create it outside the loop, so that its set-up runs once, and call it inside.

    The loop carries a drafter's state, which is a list of arrays. By default that is empty.
    """

    def start(self, saved: Array | None) -> list[Array]:
        """Return the first state. `saved` is what `save` gave when the search paused, or empty."""
        return []

    @abstractmethod
    def propose(
        self, request: Request, draft: Array, state: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        """Return the draft [rows, n], padded with -1, and the next state.

        `draft` is that of the drafters that take precedence. Its tokens must stay.
        """

    def hear(self, outcome: StepOutcome, state: Sequence[Array]) -> list[Array]:
        """Return the state for the rows that go on, with the tokens that they have accepted."""
        return list(state)

    def save(self, state: Sequence[Array]) -> list[Array]:
        """Return the vectors of floats that `start` needs to resume, when they are joined."""
        return []


class Costs(NamedTuple):
    """What drafted tokens add to the time of the step that checks them."""

    token: float
    """The time of one more token, as a share of that of a step of one token."""

    filled_count: Callable[[Array], Array]
    """How many tokens a step of so many computes anyway, so that the others come free."""

    def share(self, rows: Array) -> Array:
        """Return the time of one more token, as a share of the time that each of the `rows` takes.

        In a batch, the rows already divide the cost of reading the weights among them, so a guess
        must be likelier to be worth checking.
        """
        count = rows.astype(FLOAT)
        return self.token * count / (1.0 + self.token * (count - 1.0))

    def filled_draft(self, count: Array) -> Array:
        """Return the longest draft for a single row that costs no more than one of `count`."""
        return self.filled_count(count + 1) - 1
