"""Draws the speed benchmark's bar chart."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np


def draw(speedups: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Writes an image with a bar for each `speedups[row label][engine]`.

    A speedup is relative to the fastest peer, so the bars start at 1 and a slower engine points
    left.
    """
    from matplotlib.figure import Figure

    figure = Figure((9, 1.2 + 0.4 * len(speedups)), layout="constrained")
    axes, positions = figure.subplots(), np.arange(len(speedups))
    engines = list(next(iter(speedups.values())))
    height = 0.8 / len(engines)
    for number, engine in enumerate(engines):
        ratios = np.array([row[engine] for row in speedups.values()])
        bars = axes.barh(positions + number * height, ratios - 1, height, left=1, label=engine)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(positions + 0.4 - height / 2, list(speedups))
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.01)
    axes.invert_yaxis()
    axes.set_xlabel("Times as fast as the fastest peer")
    axes.legend()
    figure.savefig(path)
