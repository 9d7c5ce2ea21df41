"""The columns of the speed tables, and the backends that stand behind each."""

from collections.abc import Sequence

from benchmarks.data.cases import Case
from benchmarks.data.workloads import BART, LARGE_SMOL, SMOL, T5
from benchmarks.peers import OTHER_BUNDLES

PEERS = ("ctranslate2", "genai", "llama.cpp")
"""Every ratio is over the fastest of these."""

SPECULATING_PEERS = ("llama.cpp-ngram", "llama.cpp-draft")
"""These need `llama-server`. They are not what llama.cpp does by default, and are in no ratio."""

BAKES = ("default", "loop", "draft", *OTHER_BUNDLES)
USUAL = (*PEERS, *SPECULATING_PEERS, "default", "loop", "draft")
ALL = ("transformers", *USUAL, *OTHER_BUNDLES)

FLASH_ON_AND_OFF = ("llama.cpp", "llama.cpp-no-flash")
"""The column `llama.cpp` is whichever of these is faster on the first call of a row."""

_WITH_ENCODER = ("transformers", "ctranslate2", "default", "loop", *OTHER_BUNDLES)
_CHAT = ("genai", "llama.cpp", "llama.cpp-ngram", "default", "loop", *OTHER_BUNDLES)
_OF_MODEL = {
    T5: _WITH_ENCODER,
    BART: _WITH_ENCODER,
    SMOL: _CHAT,
    LARGE_SMOL: (*_CHAT, "llama.cpp-draft", "draft"),
}
_WITH_GRAMMAR = {"loop": "loop-grammar", "draft": "draft-grammar"}
"""A schema needs a bake `--with grammar`, which is always a `loop` bundle."""


def of_model(model: str, chosen: Sequence[str]) -> list[str]:
    return [column for column in ALL if column in chosen and column in _OF_MODEL[model]]


def backends_of(columns: Sequence[str], case: Case) -> dict[str, str]:
    """Returns the backends that run the case, each with the column that it fills."""
    backends: dict[str, str] = {}
    for column in columns:
        if column == "llama.cpp":
            backends |= dict.fromkeys(FLASH_ON_AND_OFF, column)
        elif column in BAKES and case.has_schema:
            backends |= {_WITH_GRAMMAR[column]: column} if column in _WITH_GRAMMAR else {}
        elif column not in SPECULATING_PEERS or len(case.calls[0]) == 1:
            backends[column] = column
    return backends
