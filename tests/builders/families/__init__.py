"""Tests of `builders/families`."""
