"""Tests of `graphs/core`."""
