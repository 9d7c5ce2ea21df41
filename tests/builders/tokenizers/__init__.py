"""Tests of `builders/tokenizers`."""
