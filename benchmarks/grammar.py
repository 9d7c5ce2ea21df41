"""Measure what a token costs under a JSON schema, and the time to compile it, on SmolLM2 at int8.

A call with the schema is compared with a call of a plain `loop` bundle that generates as many
tokens. Without speculation, that shows the cost of the grammar alone. With it, which is the
default, the text that the grammar forces is drafted. The rows "with counters" have the same schema
with a bound so large that it is counted.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Mapping
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import onnxbake
from benchmarks.data.large_vocabulary import with_vocabulary
from benchmarks.data.workloads import SMOL, fixed_length
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure

_PROMPT = "As JSON: Ada Lovelace was charged twice for order 4471 on 3 May 2026, and is upset."
_FIELDS = {
    "customer": {"type": "string", "maxLength": 40},
    "category": {"enum": ["billing", "bug", "account", "shipping"]},
    "order": {"type": "integer", "minimum": 1, "maximum": 99999},
    "date": {"type": "string", "format": "date"},
    "urgent": {"type": "boolean"},
    "tags": {"type": "array", "items": {"type": "string", "maxLength": 20}, "maxItems": 3},
    "summary": {"type": "string", "maxLength": 120},
}
_SCHEMA = {"type": "object", "properties": _FIELDS, "required": list(_FIELDS)}
_COUNTED = _SCHEMA | {"properties": _FIELDS | {"customer": {"type": "string", "maxLength": 65535}}}
_SEARCHES: dict[str, dict[str, Any]] = {
    "greedy": {},
    "sampling": {"temperature": 0.8, "top_k": 50, "seed": 1},
    "sampling, no top_k": {"temperature": 0.8, "top_k": 0, "seed": 1},
    "4 beams": {"num_beams": 4},
}
_LARGE_VOCABULARY = 150_000
_PAUSE_SECONDS = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--compile-only", action="store_true", help="time only the compiler")


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(options.threads))
    onnxbake.Grammar.from_json_schema({"type": "null"})  # This imports the compiler.
    grammars = {"": _compiled("The schema", _SCHEMA)}
    grammars[", with counters"] = _compiled("With counters, it", _COUNTED)
    if options.compile_only:
        return
    print_head("Vocabulary", "Speculation", "Search", "Tokens", "Free, ms", "Held, ms", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        large = with_vocabulary(SMOL, _LARGE_VOCABULARY, Path(folder, "large"))
        for vocabulary, model in {"Its own": SMOL, f"{_LARGE_VOCABULARY:,}": str(large)}.items():
            for speculation in (False, True):
                bake = partial(
                    onnxbake.bake, model, precision="int8", search="loop", speculation=speculation
                )
                paths = bake(Path(folder, "free")), bake(Path(folder, "held"), features="grammar")
                free, held = (onnxbake.Bundle(path, threads=options.threads) for path in paths)
                for (name, search), (kind, grammar) in product(_SEARCHES.items(), grammars.items()):
                    cells = _compare(free, held, grammar, search, options.repeats)
                    print_row(vocabulary, "on" if speculation else "off", name + kind, *cells)


def _compiled(name: str, schema: Mapping[str, Any]) -> onnxbake.Grammar:
    start = time.perf_counter()
    grammar = onnxbake.Grammar.from_json_schema(schema)
    milliseconds, kilobytes = (time.perf_counter() - start) * 1e3, grammar.tensor.nbytes / 1e3
    print(f"{name} compiled in {milliseconds:.0f} ms, to {kilobytes:.0f} kB.")
    return grammar


def _compare(
    free: onnxbake.Bundle,
    held: onnxbake.Bundle,
    grammar: onnxbake.Grammar,
    search: Mapping[str, Any],
    repeats: int,
) -> list[str]:
    """Returns the cells of a row. A token's time is that of the whole call, over its tokens."""
    with_grammar = partial(held.run, [_PROMPT], grammar=grammar, **search)
    ((result,),) = with_grammar(max_new_tokens=300)
    if not grammar.matches(result.output):
        raise ValueError(f"the output does not fit the schema: {result.output}")
    tokens = len(result.output_ids)
    without = partial(free.run, _PROMPT, **(fixed_length(tokens) | dict(search)))
    without()  # A warm-up.
    # Other beams would go on after the best one has ended, and so take more steps than `without`.
    calls = {"free": without, "held": partial(with_grammar, max_new_tokens=tokens)}
    times = measure(calls, repeats, _PAUSE_SECONDS)
    before, after = (median(each) / tokens for each in times.values())
    return [str(tokens), f"{before:.1f}", f"{after:.1f}", f"{after / before:.2f}"]
