"""Normalizers, keyed by their `type`."""

from collections.abc import Callable

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.precompiled import precompiled
from onnxbake.graphs.tokenizer.regex import replace
from onnxbake.graphs.tokenizer.stream import Stream

NORMALIZERS: dict[str, Callable[[Stream, Step, Unicode], Stream]] = {
    "Precompiled": precompiled,
    "Replace": replace,
}
