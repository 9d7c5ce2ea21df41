"""Helpers that the tests share.

Start with `checkpoints.tiny`, which makes checkpoints, and `oracle`, which asks transformers about
them. The fixtures that bake them once for all tests are in ../conftest.py.
"""

from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
RELEASED = ROOT / "tests" / "released"
