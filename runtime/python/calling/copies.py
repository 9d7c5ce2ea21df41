"""Keeps the copies of a text apart where they would otherwise all get one sample.

A bundle from before 0.3.0 takes one seed for a batch, and a sample follows from the seed and the
text. `Rows.java` and `copies.ts` have the same rule.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

_SAMPLING_PARAMETERS = ("temperature", "top_p", "top_k", "min_p")


def share_samples(metadata: Mapping[str, Any], given: Mapping[str, float]) -> bool:
    """Returns whether a call samples without a seed, on a bundle that takes only one."""
    if metadata.get("limits", {}).get("seeds", 1) > 1:
        return False
    settings = {**metadata["defaults"], **given}
    if "seed" in settings:
        return False
    samples = settings.get("do_sample", 0)
    if "do_sample" not in given:
        is_implied = any(name in given for name in _SAMPLING_PARAMETERS)
        samples = is_implied or (samples and given.get("num_beams", 1) == 1)
    return bool(samples and settings.get("temperature", 1) > 0)


def apart(rows: list[int], texts: Sequence[object]) -> list[list[int]]:
    """Returns the `rows` of a batch as one or more batches, none of which has a text twice."""
    batches: dict[int, list[int]] = {}
    seen: Counter[object] = Counter()
    for row in rows:
        batches.setdefault(seen[texts[row]], []).append(row)
        seen[texts[row]] += 1
    return list(batches.values()) or [rows]
