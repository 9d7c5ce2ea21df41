"""Measure how close quantized models stay to fp32, beside the peers.

The table `logits` has the KL divergence and the agreement of the best token on ordinary text, for
the chat models. The table `outputs` compares whole greedy outputs, for all but the largest model.
"""

import argparse

from benchmarks.data.workloads import PRECISIONS
from benchmarks.harness.comparison import Comparison
from benchmarks.peers import OTHER_BUNDLES
from benchmarks.quality import divergence, outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", choices=("logits", "outputs"), help="default: both")
    Comparison.add_arguments(parser, list(PRECISIONS))
    quantized = ["int8", "int4"]
    parser.add_argument("--precision", nargs="+", choices=quantized, default=quantized)
    both = list(divergence.LIBRARIES)
    parser.add_argument("--library", nargs="+", choices=both, default=both, help="for logits")
    parser.add_argument("--prompts", type=int, help="for outputs: the most prompts for each model")
    also = "for outputs: more bundles"
    parser.add_argument("--also", nargs="+", choices=OTHER_BUNDLES, default=[], help=also)


def execute(options: argparse.Namespace) -> None:
    with Comparison.from_options(options).keeping_peers() as comparison:
        if options.table != "outputs":
            divergence.print_table(comparison, options.precision, options.library)
        if options.table != "logits":
            outputs.print_table(comparison, options.precision, options.prompts, options.also)
