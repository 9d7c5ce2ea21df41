"""`Parameter`: something that a caller may give in a call, such as `num_beams`.

Each task declares its parameters once, in its own `parameters.py`. The graph's inputs and their
checks, the metadata, and the flags of `onnxbake run` all come from there.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from onnxbake.graphs.limits import STOP_BYTES, STOP_STRINGS

Kind: TypeAlias = Literal["integer", "number", "id", "ids", "strings"]
Value: TypeAlias = int | float | list[int] | list[str]

FLOAT_MAX = 3.4028234663852886e38
FLOAT_TINY = 1.401298464324817e-45
DEFAULT_NEW_TOKENS = 256

REASONING_TOKENS = 4096
"""What a turn gets beyond the default limit, if it may reason before its `output` begins."""


@dataclass(frozen=True)
class Parameter:
    """A parameter of a call, and the values that it allows.

    `low` and `high` bound a number or an integer, and None leaves that side open. For strings,
    `high` bounds how many there are. A `default` of None means that the parameter has no effect
    unless it is baked or given. With `per_row`, a caller may give one value for each text.
    """

    name: str
    kind: Kind
    default: Value | None
    help: str
    low: float | None = None
    high: float | None = None
    per_row: bool = False

    def allowed(self, vocab_size: int | None = None) -> str:
        """The range, in words that follow "must be"."""
        ids = "" if vocab_size is None else f" from 0 to {vocab_size - 1}"
        match self.kind, self.low, self.high:
            case "id", _, _:
                return f"a token id{ids}, or -1"
            case "ids", _, _:
                return f"token ids{ids}, or -1 alone"
            case "strings", _, 1:
                return f"one string of at most {STOP_BYTES} bytes"
            case "strings", _, _:
                return f"at most {STOP_STRINGS} strings of at most {STOP_BYTES} bytes"
            case "integer", None, None:
                return "an integer"
            case "integer", 0, 1:
                return "0 or 1"
            case "integer", low, None:
                return f"at least {low}"
            case "number", None, None:
                return "finite"
            case "number", low, None:
                return "finite and " + ("above 0" if low == FLOAT_TINY else f"at least {low}")
            case _:
                return f"from {self.low} to {self.high}"

    @property
    def most_strings(self) -> int:
        return int(self.high or STOP_STRINGS)

    def bounds(self, vocab_size: int) -> tuple[float, float]:
        """The least and the greatest value, both allowed."""
        if self.kind in ("id", "ids"):
            return -1, vocab_size - 1
        least, most = (-FLOAT_MAX, FLOAT_MAX) if self.kind == "number" else (-(2**63), 2**63 - 1)
        return least if self.low is None else self.low, most if self.high is None else self.high


MAX_INPUT_LENGTH = Parameter(
    "max_input_length", "integer", None, "Longer input is cut to this many tokens.", 1
)
"""Several tasks have this one."""
