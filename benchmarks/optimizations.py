"""What the shortlist and speculation save at fp32, and whether they change any token.

Greedy search runs on one prompt at a time, with all levers and then without each.
"""

import argparse
from collections.abc import Iterable
from functools import partial

from benchmarks.bench import Bench, out_of, print_head, print_row
from benchmarks.peers.process import Process
from benchmarks.prompts import KINDS, spread
from benchmarks.timing import measure

_WITHOUT = ("no-shortlist", "no-speculation")
_SETTINGS = {"num_beams": 1, "max_new_tokens": 64}
_PAUSE = 0.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=500, help="at most so many of each kind")
    bench, options = Bench.parse(parser)
    print_head("Model", "Prompts", "Gain of the shortlist", "Of speculation", "Same tokens")
    for model in bench.models:
        with bench.open(model, "fp32", "loop", *_WITHOUT) as rivals:
            for kind, prompts in KINDS[model].items():
                totals, same = _compare(rivals, spread(prompts, options.prompts))
                gains = (f"{totals[name] / totals['loop']:.2f}" for name in _WITHOUT)
                print_row(model, kind, *gains, out_of(same))


def _compare(
    rivals: dict[str, Process], prompts: Iterable[str]
) -> tuple[dict[str, float], list[bool]]:
    """Each one's total time, and for each prompt whether all gave the same tokens."""
    totals, same, outputs = dict.fromkeys(rivals, 0.0), [], set()

    def run(rival: Process, prompt: str) -> None:
        outputs.add(tuple(rival.generate([prompt], **_SETTINGS)[0].ids))

    for prompt in prompts:
        outputs.clear()
        calls = {name: partial(run, rival, prompt) for name, rival in rivals.items()}
        for name, (time,) in measure(calls, 1, _PAUSE).items():
            totals[name] += time
        same.append(len(outputs) == 1)
    return totals, same


if __name__ == "__main__":
    main()
