"""Tests of the benchmarks' entry point and arithmetic. Nothing here is timed."""
