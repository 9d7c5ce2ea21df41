"""`BertNormalizer`: cleans text, puts spaces around Chinese characters, strips accents, lowercases.

All but the decomposition that comes before stripping accents can be done character by character.
"""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.normalizers import normal_forms, per_character
from onnxbake.graphs.tokenizer.stream import Stream

_BERT_FLAGS = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")


def normalize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    def only(**flags: bool) -> Step:
        """A `BertNormalizer` with these options, and all others off."""
        return {"type": step["type"], **dict.fromkeys(_BERT_FLAGS, False), **flags}

    cleaning = only(
        clean_text=step["clean_text"], handle_chinese_chars=step["handle_chinese_chars"]
    )
    stream = per_character.normalize(stream, cleaning, unicode)
    strips_accents = step["lowercase"] if step["strip_accents"] is None else step["strip_accents"]
    if strips_accents:
        stream = normal_forms.decomposed(stream, {"type": "NFD"}, unicode)
        # After NFD, the accents are the characters that the library's step deletes.
        stripped = unicode.character_map(only(strip_accents=True))
        stream = stream.translate({code: "" for code, text in stripped.items() if not text})
    if step["lowercase"]:
        stream = per_character.normalize(stream, {"type": "Lowercase"}, unicode)
    return stream
