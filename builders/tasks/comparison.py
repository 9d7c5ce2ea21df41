"""What the verifiers of all tasks share: their input, and the report of a comparison."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnxbake.bundle import Bundle


class Sample(NamedTuple):
    """One input to compare on."""

    text: str
    context: str = ""
    """For a text that is a question."""


@dataclass(frozen=True)
class Comparison:
    """How the bundle and transformers differ on one sample, under the settings named `case`."""

    text: str
    case: str
    differences: list[str]
    """The differences that fail any bundle."""

    drift: Sequence[str] = ()
    """The differences that quantization can explain. Only a quantized bundle has any."""

    agreements: Sequence[bool] = ()
    """For each token or answer of a quantized bundle, whether fp32 would have chosen it too."""


class Verifier(ABC):
    """Compares the bundles of one task with the source library. It takes one and its checkpoint."""

    samples: Sequence[Sample]
    """The built-in inputs, for a user who gives none."""

    def cases(self) -> Mapping[str, Mapping[str, Any]]:
        """The parameters under which each sample is compared, by the name of each case."""
        return {"defaults": {}}

    def caveats(self) -> list[str]:
        """Sentences that tell the user what this comparison cannot show."""
        return []

    @abstractmethod
    def compare(self, samples: Sequence[Sample]) -> Iterator[Comparison]: ...


def is_quantized(bundle: Bundle) -> bool:
    return bool(bundle.metadata["precision"] != "fp32")


def differ(name: str, found: object, expected: object) -> Iterator[str]:
    """A description of the difference, if there is one."""
    if found != expected:
        yield f"{name}\n    bundle:       {found!r}\n    transformers: {expected!r}"


def scores_differ(found: float, expected: float) -> Iterator[str]:
    if not math.isclose(found, expected, rel_tol=1e-3, abs_tol=1e-4):
        yield from differ("scores", found, expected)
