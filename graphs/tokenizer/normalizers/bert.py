"""`BertNormalizer`: cleans text, puts spaces around Chinese characters, strips accents, lowercases.

Stripping accents decomposes the text first, and so sorts its combining marks. All else is done
character by character, in one table before that sorting and one after it.
"""

from collections.abc import Mapping

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.normalizers import normal_forms
from onnxbake.graphs.tokenizer.tape import Tape

_BERT_FLAGS = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")


def normalize(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    def only(**flags: bool) -> Step:
        """A `BertNormalizer` with these options, and all others off."""
        return {"type": step["type"], **dict.fromkeys(_BERT_FLAGS, False), **flags}

    cleaning = only(
        clean_text=step["clean_text"], handle_chinese_chars=step["handle_chinese_chars"]
    )
    cleaned = unicode.character_map(cleaning)
    lowered = unicode.character_map({"type": "Lowercase"}) if step["lowercase"] else {}
    strips_accents = step["lowercase"] if step["strip_accents"] is None else step["strip_accents"]
    if not strips_accents:
        return tape.translate(_chained(cleaned, lowered))
    tape = tape.translate(_chained(cleaned, unicode.character_map({"type": "NFD"})))
    # After NFD, the accents are the characters that the library's step deletes.
    stripped = unicode.character_map(only(strip_accents=True))
    accents = {code: "" for code, text in stripped.items() if not text}
    return normal_forms.sort_marks(tape, unicode).translate(_chained(accents, lowered))


def _chained(first: Mapping[int, str], second: Mapping[int, str]) -> dict[int, str]:
    """The one translation that does what `first` and then `second` do."""
    return {**second, **{code: text.translate(second) for code, text in first.items()}}
