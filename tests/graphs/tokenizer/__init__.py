"""Tests of `graphs/tokenizer`."""
