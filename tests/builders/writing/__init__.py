"""Tests of `builders/writing`."""
