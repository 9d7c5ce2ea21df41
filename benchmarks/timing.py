"""The old home of `ARTICLE`, which tests/builders/families/test_real_models.py still imports."""

from benchmarks.data.article import ARTICLE

__all__ = ["ARTICLE"]
