"""The benchmark's chart."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np


def draw(speedups: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """`speedups[row][engine]` is against the fastest peer. Bars start where that peer is."""
    from matplotlib.figure import Figure

    figure = Figure((9, 1.2 + 0.4 * len(speedups)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(speedups))
    engines = list(next(iter(speedups.values())))
    height = 0.8 / len(engines)
    for number, engine in enumerate(engines):
        ratios = np.array([row[engine] for row in speedups.values()])
        bars = axes.barh(places + number * height, ratios - 1, height, left=1, label=engine)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(places + 0.4 - height / 2, list(speedups))
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.01)
    axes.invert_yaxis()
    axes.set_xlabel("Times as fast as the fastest peer")
    axes.legend()
    figure.savefig(path)
