"""Draws the speed benchmark's bar chart."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np


def draw(speedups: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Writes an image with a bar for each `speedups[row label][bake]`. A row may lack some bakes.

    A speedup is relative to the fastest peer, so the bars start at 1 and a slower bake points left.
    """
    from matplotlib.figure import Figure

    figure = Figure((9, 1.2 + 0.45 * len(speedups)), layout="constrained")
    axes, positions = figure.subplots(), np.arange(len(speedups))
    bakes = list(dict.fromkeys(bake for row in speedups.values() for bake in row))
    height = 0.8 / len(bakes)
    for number, bake in enumerate(bakes):
        places = positions[[bake in row for row in speedups.values()]] + number * height
        ratios = np.array([row[bake] for row in speedups.values() if bake in row])
        bars = axes.barh(places, ratios - 1, height, left=1, label=bake)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(positions + 0.4 - height / 2, list(speedups))
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.01)
    axes.invert_yaxis()
    axes.set_xlabel("Times as fast as the fastest peer")
    axes.legend()
    figure.savefig(path)
