"""Measure what the shortlist and speculation save at fp32, and whether they change any token.

Greedy search runs on one prompt at a time: in a bundle with both optimizations, and in two bundles
that each lack one. A gain is the time without that optimization divided by the time with both.
"""

import argparse
from collections.abc import Iterable
from functools import partial

from benchmarks.data.prompts import PROMPTS_BY_KIND, evenly_spaced
from benchmarks.data.workloads import short_name
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.process import BackendProcess
from benchmarks.harness.tables import out_of, print_head, print_row
from benchmarks.harness.timing import measure

_WITH_BOTH = "loop"
_WITHOUT_ONE = ("no-shortlist", "no-speculation")
_SETTINGS = {"num_beams": 1, "max_new_tokens": 64}
_PAUSE_SECONDS = 0.02


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prompts", type=int, default=500, help="the most prompts of each kind")
    Comparison.add_arguments(parser, list(PROMPTS_BY_KIND))


def execute(options: argparse.Namespace) -> None:
    comparison = Comparison.from_options(options)
    print_head("Model", "Prompts", "Gain of the shortlist", "Of speculation", "Same tokens")
    for model in comparison.models:
        with comparison.open(model, "fp32", _WITH_BOTH, *_WITHOUT_ONE) as bundles:
            for kind, prompts in PROMPTS_BY_KIND[model].items():
                times, same_tokens = _compare(bundles, evenly_spaced(prompts, options.prompts))
                gains = (f"{times[name] / times[_WITH_BOTH]:.2f}" for name in _WITHOUT_ONE)
                print_row(short_name(model), kind, *gains, out_of(same_tokens))


def _compare(
    bundles: dict[str, BackendProcess], prompts: Iterable[str]
) -> tuple[dict[str, float], list[bool]]:
    """Returns each bundle's total time, and for each prompt whether all gave the same tokens."""
    total_times = dict.fromkeys(bundles, 0.0)
    same_tokens = []
    distinct_outputs = set()

    def run(bundle: BackendProcess, prompt: str) -> None:
        distinct_outputs.add(tuple(bundle.generate([prompt], **_SETTINGS)[0].ids))

    for prompt in prompts:
        distinct_outputs.clear()
        calls = {name: partial(run, bundle, prompt) for name, bundle in bundles.items()}
        for name, (time,) in measure(calls, 1, _PAUSE_SECONDS).items():
            total_times[name] += time
        same_tokens.append(len(distinct_outputs) == 1)
    return total_times, same_tokens
