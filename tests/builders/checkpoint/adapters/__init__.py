"""Tests of `builders/checkpoint/adapters`."""
