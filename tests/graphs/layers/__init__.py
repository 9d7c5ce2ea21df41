"""Tests of `graphs/layers`."""
