"""Prints the tables of the speed benchmark."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from benchmarks.data.cases import Case
from benchmarks.data.workloads import short_name
from benchmarks.harness.tables import print_head, print_row
from benchmarks.speed.columns import BAKES
from benchmarks.speed.rows import Row


def print_times_head(model: str, cases: Sequence[Case], columns: Sequence[str]) -> None:
    print(f"\n### {short_name(model)}\n")
    print("Milliseconds a call. In brackets is a bake's speed over that of the fastest peer.\n")
    for case in cases:
        print(f"- {case.name}: {case.description}")
    print_head("Precision", "Case", *columns)


def print_times(row: Row, columns: Sequence[str]) -> None:
    cells, speedups = dict.fromkeys(columns, ""), row.speedups()
    for column in row.times:
        cells[column] = f"{row.milliseconds(column):.{int(row.case.has_schema)}f}"
        if column in speedups:
            cells[column] += f" ({speedups[column]:.2f})"
    print_row(row.precision, row.case.name, *cells.values())


def print_doubts(rows: Sequence[Row]) -> None:
    doubts = [f"- {row.precision}, {row.case.name}: {it}" for row in rows for it in row.doubts()]
    if doubts:
        print("\nThese outputs weaken the comparison:\n", *doubts, sep="\n")


def print_means(rows_by_model: Mapping[str, Sequence[Row]]) -> None:
    """Prints, for each bake, the geometric mean of its speedups and the least of them."""
    print("\n### Speed over the fastest peer\n\nA chat model's schema and batch are not counted.")
    print_head("Model", "Bake", "Rows", "Geometric mean", "Least row")
    for model, rows in rows_by_model.items():
        for bake in BAKES:
            ratios = {
                f"{row.precision}, {row.case.name}": row.speedups()[bake]
                for row in rows
                if row.case.is_in_mean and bake in row.speedups()
            }
            if ratios:
                mean, least = geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
                cells = len(ratios), f"{mean:.2f}", f"{ratios[least]:.2f} ({least})"
                print_row(short_name(model), bake, *cells)
