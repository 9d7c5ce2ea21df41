"""Tests of `graphs/search`."""
