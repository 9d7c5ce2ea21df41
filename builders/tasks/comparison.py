"""What the verifiers of all tasks share."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from onnxbake.bundle import Bundle


class Sample(NamedTuple):
    text: str
    context: str = ""
    """For a text that is a question."""


@dataclass(frozen=True)
class Comparison:
    text: str
    case: str
    differences: list[str]
    """Those that no bundle may have."""

    drift: Sequence[str] = ()
    """Those that rounded weights can explain."""

    agreements: Sequence[bool] = ()
    """For each token or answer of such a bundle: whether fp32 would choose it in that place."""


class Verifier(Protocol):
    samples: Sequence[Sample]
    """For a user who brings none."""

    def cases(self) -> Collection[str]:
        """The names of the settings under which each sample is compared."""

    def caveats(self) -> list[str]:
        """Where the comparison is weaker than it seems."""

    def compare(self, samples: Sequence[Sample]) -> Iterator[Comparison]: ...


def is_quantized(bundle: Bundle) -> bool:
    return bool(bundle.metadata["precision"] != "fp32")


def differ(name: str, found: object, expected: object) -> Iterator[str]:
    if found != expected:
        yield f"{name}\n    bundle:       {found!r}\n    transformers: {expected!r}"


def scores_differ(found: float, expected: float) -> Iterator[str]:
    if not math.isclose(found, expected, rel_tol=1e-3, abs_tol=1e-4):
        yield from differ("scores", found, expected)
