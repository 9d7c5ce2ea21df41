"""Tests of the compiler of grammars."""
