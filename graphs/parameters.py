"""Every parameter of a call, declared once.

Graph inputs, their checks, the metadata, the flags of `onnxbake run` and the table in
docs/bundle.md all come from here.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from onnxbake.graphs.limits import STOP_BYTES, STOP_STRINGS

Kind: TypeAlias = Literal["integer", "number", "id", "ids", "strings"]
Value: TypeAlias = int | float | list[int] | list[str]

FLOAT_MAX = 3.4028234663852886e38
FLOAT_TINY = 1.401298464324817e-45
DEFAULT_NEW_TOKENS = 256


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    default: Value | None
    help: str
    low: float | None = None
    high: float | None = None

    def allowed(self, vocab_size: int | None = None) -> str:
        """The range, in words that follow "must be"."""
        ids = "" if vocab_size is None else f" from 0 to {vocab_size - 1}"
        match self.kind, self.low, self.high:
            case "id", _, _:
                return f"a token id{ids}, or -1"
            case "ids", _, _:
                return f"token ids{ids}, or -1 alone"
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

    def bounds(self, vocab_size: int) -> tuple[float, float]:
        """The least and the greatest value, both allowed."""
        if self.kind in ("id", "ids"):
            return -1, vocab_size - 1
        least, most = (-FLOAT_MAX, FLOAT_MAX) if self.kind == "number" else (-(2**63), 2**63 - 1)
        return least if self.low is None else self.low, most if self.high is None else self.high


_TABLE = (
    Parameter("max_length", "integer", None, "Most tokens, with the start token or prompt.", 1),
    Parameter("max_new_tokens", "integer", None, "Most tokens to generate.", 1),
    Parameter("min_length", "integer", None, "Fewest tokens before EOS, counted alike.", 0),
    Parameter("min_new_tokens", "integer", None, "Fewest tokens to generate before EOS.", 0),
    Parameter("num_beams", "integer", 1, "Beams to search with.", 1, 64),
    Parameter("num_return_sequences", "integer", 1, "Results for each text.", 1, 64),
    Parameter("no_repeat_ngram_size", "integer", 0, "Size of n-grams that may not recur.", 0),
    Parameter("top_k", "integer", 50, "Sample among this many tokens; 0 for all.", 0),
    Parameter("temperature", "number", 1.0, "Divides the logits; 0 means no sampling.", 0),
    Parameter("top_p", "number", 1.0, "Sample among the likeliest tokens with this mass.", 0, 1),
    Parameter("min_p", "number", 0.0, "Drop tokens below this share of the likeliest.", 0, 1),
    Parameter("repetition_penalty", "number", 1.0, "Above 1, discourages repeats.", FLOAT_TINY),
    Parameter("length_penalty", "number", 1.0, "A beam's score is divided by length ** this."),
    Parameter("do_sample", "integer", 0, "Whether to sample.", 0, 1),
    Parameter("seed", "integer", None, "Makes sampling repeatable."),
    Parameter("forced_bos_token_id", "id", -1, "The first token to generate."),
    Parameter("suppress_tokens", "ids", [-1], "Tokens never to generate."),
    Parameter("eos_token_id", "ids", [-1], "Tokens that end a result."),
    Parameter("stop", "strings", [], "The output ends before the first of these strings."),
    Parameter("max_input_length", "integer", None, "Longer input is cut to this many tokens.", 1),
    Parameter("apply_template", "integer", 1, "Whether to use the prefix and chat template.", 0, 1),
)

_ANSWER_TABLE = (
    Parameter("max_answer_length", "integer", 15, "Most tokens in an answer.", 1),
    Parameter("handle_impossible_answer", "integer", 0, "Whether there may be no answer.", 0, 1),
)

PARAMETERS = {parameter.name: parameter for parameter in _TABLE}
"""Those of generation."""

ANSWER_PARAMETERS = {parameter.name: parameter for parameter in _ANSWER_TABLE}

PARAMETERS_BY_TASK = {
    "generate": PARAMETERS,
    "question-answering": ANSWER_PARAMETERS,
    "tokenize": {},
}

EXPOSED_BY_ALL = frozenset(
    [
        *("max_length", "max_new_tokens", "min_length", "min_new_tokens", "num_beams"),
        *("num_return_sequences", "no_repeat_ngram_size", "top_k", "temperature", "top_p", "min_p"),
        *("repetition_penalty", "length_penalty", "do_sample", "seed", "forced_bos_token_id"),
        *("suppress_tokens", "eos_token_id", "stop", "max_input_length", "apply_template"),
        *("max_answer_length", "handle_impossible_answer"),
    ]
)
"""What `--expose all`, the default, means. Never add to it.

A raw caller must feed every input, so one more would break that caller at the next bake. A later
parameter becomes an input only if `--expose` names it.
"""
