"""Joins the drafters of a bundle into one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.search.engine import Search
from onnxbake.graphs.search.loop.drafters.draft_model import Draft, DraftModel
from onnxbake.graphs.search.loop.drafters.drafter import Costs, Drafter, Request
from onnxbake.graphs.search.loop.drafters.forced_text import ForcedText
from onnxbake.graphs.search.loop.drafters.prompt_lookup import PromptLookup
from onnxbake.graphs.search.loop.state import StepOutcome

_LONG_MATCH = 4
"""After a match of so many tokens, a copy is as good a guess as a draft model's, and is free."""


@dataclass(frozen=True)
class Speculation:
    """How a bundle drafts."""

    costs: Costs
    draft: Draft | None = None

    def drafter(self, search: Search) -> Drafter:
        drafters: list[Drafter] = []
        if search.constraint is not None:
            drafters.append(ForcedText(search.constraint))
        drafters.append(PromptLookup(search, self.costs, _LONG_MATCH if self.draft else 1))
        if self.draft is not None:
            drafters.append(DraftModel(search, self.draft, self.costs))
        return InTurn(drafters)


class InTurn(Drafter):
    """Asks each of the `drafters` in turn. Its state is all of theirs. Only one may save any."""

    def __init__(self, drafters: Sequence[Drafter]) -> None:
        self._drafters = drafters
        self._sizes: list[int] = []

    def start(self, saved: Array | None) -> list[Array]:
        states = [drafter.start(saved) for drafter in self._drafters]
        self._sizes = list(map(len, states))
        return [x for state in states for x in state]

    def propose(
        self, request: Request, draft: Array, state: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        following: list[Array] = []
        for drafter, own in self._with_states(state):
            draft, own = drafter.propose(request, draft, own)
            following += own
        return draft, following

    def hear(self, outcome: StepOutcome, state: Sequence[Array]) -> list[Array]:
        return [x for drafter, own in self._with_states(state) for x in drafter.hear(outcome, own)]

    def save(self, state: Sequence[Array]) -> list[Array]:
        return [x for drafter, own in self._with_states(state) for x in drafter.save(own)]

    def _with_states(self, state: Sequence[Array]) -> list[tuple[Drafter, list[Array]]]:
        rest = iter(state)
        pairs = zip(self._drafters, self._sizes, strict=True)
        return [(drafter, list(islice(rest, size))) for drafter, size in pairs]
