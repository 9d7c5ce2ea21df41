"""Tests of `builders/optimum`."""
