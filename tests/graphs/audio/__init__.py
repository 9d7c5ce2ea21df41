"""Tests of `graphs/audio/`."""
