"""The one score that has a meaning of its own."""

import math

BANNED = -math.inf
"""The score of a token, or of a beam, that must not be chosen."""
