"""Normalizers, keyed by their `type`."""

from collections.abc import Callable

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.normalizers import charsmap, normal_forms
from onnxbake.graphs.tokenizer.normalizers.language_code import language_code
from onnxbake.graphs.tokenizer.regex.matching import replace
from onnxbake.graphs.tokenizer.stream import Stream, code_points
from onnxbake.graphs.tokenizer.tables.lookup import member

_BERT_FLAGS = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")


def per_character(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    """Any step that treats each character alone."""
    return stream.translate(unicode.mapping(step))


def bert(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    def only(**flags: bool) -> Step:
        return {"type": step["type"], **dict.fromkeys(_BERT_FLAGS, False), **flags}

    cleaning = only(
        clean_text=step["clean_text"], handle_chinese_chars=step["handle_chinese_chars"]
    )
    stream = per_character(stream, cleaning, unicode)
    strips_accents = step["lowercase"] if step["strip_accents"] is None else step["strip_accents"]
    if strips_accents:
        stream = normal_forms.decomposed(stream, {"type": "NFD"}, unicode)
        stripped = unicode.mapping(only(strip_accents=True))
        stream = stream.translate({code: "" for code, text in stripped.items() if not text})
    return per_character(stream, {"type": "Lowercase"}, unicode) if step["lowercase"] else stream


def prepend(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    for code in reversed(code_points(step["prepend"])):
        stream = stream.insert(stream.opens_piece, code)
    return stream


def strip(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    space = member(unicode.having("White_Space"), stream.codes)

    def at_edge(wanted: bool, nearest_other: Array) -> Array:
        return space & ~stream.is_text[nearest_other] & wanted

    leading = at_edge(step["strip_left"], last_true(~space))
    return stream.keep(~(leading | at_edge(step["strip_right"], next_true(~space))))


NORMALIZERS: dict[str, Callable[[Stream, Step, Unicode], Stream]] = {
    "BertNormalizer": bert,
    "LanguageCode": language_code,
    "Lowercase": per_character,
    "NFC": normal_forms.composed,
    "NFD": normal_forms.decomposed,
    "NFKC": normal_forms.composed,
    "NFKD": normal_forms.decomposed,
    "Nmt": per_character,
    "Precompiled": charsmap.by_cluster,
    "Prepend": prepend,
    "Replace": replace,
    "SentencePiece": charsmap.by_longest_match,
    "Strip": strip,
    "StripAccents": per_character,
}
