"""Texts and grammars to call a bundle with."""
