"""Step."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.normalizers import normal_forms, per_character
from onnxbake.graphs.tokenizer.stream import Stream

_BERT_FLAGS = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")


def normalize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    def only(**flags: bool) -> Step:
        return {"type": step["type"], **dict.fromkeys(_BERT_FLAGS, False), **flags}

    cleaning = only(
        clean_text=step["clean_text"], handle_chinese_chars=step["handle_chinese_chars"]
    )
    stream = per_character.normalize(stream, cleaning, unicode)
    strips_accents = step["lowercase"] if step["strip_accents"] is None else step["strip_accents"]
    if strips_accents:
        stream = normal_forms.decomposed(stream, {"type": "NFD"}, unicode)
        stripped = unicode.mapping(only(strip_accents=True))
        stream = stream.translate({code: "" for code, text in stripped.items() if not text})
    return (
        per_character.normalize(stream, {"type": "Lowercase"}, unicode)
        if step["lowercase"]
        else stream
    )
