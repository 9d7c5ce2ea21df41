"""Tests of `builders/checkpoint`."""
