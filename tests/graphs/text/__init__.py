"""Tests of `graphs/text`."""
