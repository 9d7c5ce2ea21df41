"""Texts in which a span could end in the wrong place."""

CLUSTERS = [
    "e\u0301",
    "*\ufe0f\u20e3",
    "1\ufe0f\u20e3",
    "#\ufe0f\u20e3",
    "\u203c\ufe0f",
    "\u2764\ufe0f",
    "\U0001f44d\U0001f3fd",
    "\U0001f469\u200d\U0001f469\u200d\U0001f467",
    "\U0001f1ee\U0001f1ea",
    "\u660e\U000e0100",
    "\u0915\u094d\u0937\u093f",
    "\u1112\u1161\u11ab",
]
"""Each is one character of several code points: letters with marks, keycaps, variation selectors, a
skin tone, a family, a flag, and a syllable of Devanagari and of Hangul.
"""

GLUED = [
    "(Saoirse), Anna's\nJean-Luc/Zoe\u0308 paid €7.50",
    '{"name":"Łucja"}',
    "明天スミスさんは東京へ ไปกรุงเทพ",
]
"""Words with no space between them."""
