"""Tests of `graphs/tasks`."""
