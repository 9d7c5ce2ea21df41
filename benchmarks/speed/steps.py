"""Measures how the cost of a step grows with the tokens that were generated before it."""

from collections.abc import Sequence

from benchmarks.data.cases import ESSAY
from benchmarks.data.workloads import fixed_length
from benchmarks.harness.comparison import Comparison
from benchmarks.peers.backend import Output
from benchmarks.peers.bundles import CHUNK_TOKENS
from benchmarks.speed.columns import FLASH_ON_AND_OFF

BACKENDS = {"genai": ("genai",), "llama.cpp": FLASH_ON_AND_OFF, "loop": ("stream",)}
"""The backends of each column that has this figure. None speculates."""

EARLY = CHUNK_TOKENS, 3 * CHUNK_TOKENS
LATE = 1000 - CHUNK_TOKENS, 1000 + CHUNK_TOKENS


def step_costs(comparison: Comparison, model: str, precision: str, column: str) -> Sequence[float]:
    """Returns the milliseconds of an early and of a late step, both from one long answer."""
    costs = []
    for name in BACKENDS[column]:
        with comparison.open(model, precision, name) as backends:
            (output,) = backends[name].generate([ESSAY], **fixed_length(LATE[1]))
        costs.append([step_cost(output, *span) for span in (EARLY, LATE)])
    return [min(each) for each in zip(*costs, strict=True)]


def step_cost(output: Output, first: int, last: int) -> float:
    """Returns the mean milliseconds of the steps between two counts of tokens."""
    seconds = dict(output.clock)
    return (seconds[last] - seconds[first]) * 1000 / (last - first)
