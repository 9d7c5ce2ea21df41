"""The normalizers, which change characters before a text is split into words.

Each is a function from a `Tape` to a `Tape`, and `NORMALIZERS` finds it by its `type` in
`tokenizer.json`. `strip.py` is a short one to start with. The `tokenizers` library has no
`LanguageCode` or `SentencePiece` step: onnxbake adds them to describe Marian's tokenizer.
"""

from collections.abc import Callable

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.normalizers import (
    bert,
    language_code,
    normal_forms,
    per_character,
    precompiled,
    prepend,
    replace,
    strip,
)
from onnxbake.graphs.tokenizer.tape import Tape

NORMALIZERS: dict[str, Callable[[Tape, Step, Unicode], Tape]] = {
    "BertNormalizer": bert.normalize,
    "LanguageCode": language_code.normalize,
    "Lowercase": per_character.normalize,
    "NFC": normal_forms.composed,
    "NFD": normal_forms.decomposed,
    "NFKC": normal_forms.composed,
    "NFKD": normal_forms.decomposed,
    "Nmt": per_character.normalize,
    "Precompiled": precompiled.by_cluster,
    "Prepend": prepend.normalize,
    "Replace": replace.replace,
    "SentencePiece": precompiled.by_longest_match,
    "Strip": strip.normalize,
    "StripAccents": per_character.normalize,
}
