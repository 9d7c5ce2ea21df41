"""Describes Marian's tokenizer in the form of a `tokenizer.json`.

transformers runs it in Python, on SentencePiece itself, so it has no such description of its own.
The one written here uses four steps that the `tokenizers` library lacks: `LanguageCode`,
`SentencePiece`, `SentencePieceUnigram` and `StripSpaces`.
"""

import base64
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.tokenizer.compiler import Vocabulary

_METASPACE = "▁"
_PYTHON_SPACE = r"[\s\x1c-\x1f]"
"""The characters that Python's `str.strip` removes."""

_ADDED_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip")


def describe_marian(tokenizer: Any) -> tuple[dict[str, Any], Vocabulary]:
    """The description and the decoding vocabulary of a `MarianTokenizer`."""
    source = ModelProto.FromString(tokenizer.spm_source.serialized_model_proto())
    _refuse_unsupported(tokenizer, source)
    vocab = tokenizer.encoder
    unk_id = tokenizer.unk_token_id
    eos_id = tokenizer.eos_token_id
    codes = {
        text: token_id
        for text, token_id in vocab.items()
        if text.startswith(">>") and text.endswith("<<")
    }
    language_code = {"type": "LanguageCode", "codes": codes, "unk_id": unk_id}
    pieces = [(piece.piece, piece.score) for piece in source.pieces if piece.type == piece.NORMAL]
    first, second = ({"Sequence": {"id": text, "type_id": 0}} for text in "AB")
    eos = {"SpecialToken": {"id": "eos", "type_id": 0}}
    strip = _replace(rf"\A{_PYTHON_SPACE}+|{_PYTHON_SPACE}+\z", "") | {"type": "StripSpaces"}
    description = {
        "added_tokens": [
            {"id": token_id, "content": token.content, "normalized": False}
            | {flag: getattr(token, flag) for flag in _ADDED_TOKEN_FLAGS}
            for token_id, token in tokenizer.added_tokens_decoder.items()
        ],
        "normalizer": _sequence(language_code, *_normalizers(source.normalizer_spec)),
        "pre_tokenizer": None,
        "model": {
            "type": "SentencePieceUnigram",
            "pieces": pieces,
            "vocab": vocab,
            "unk_id": unk_id,
        },
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [first, eos],
            "pair": [first, second, eos],
            "special_tokens": {"eos": {"ids": [eos_id]}},
        },
        "decoder": _sequence(_replace(_METASPACE, " "), {"type": "Fuse"}, strip),
    }
    return description, _vocabulary(tokenizer)


def _refuse_unsupported(tokenizer: Any, source: Any) -> None:
    trainer = source.trainer_spec
    features = {
        "a SentencePiece model that is not Unigram": trainer.model_type != trainer.UNIGRAM,
        "byte_fallback": trainer.byte_fallback,
        "treat_whitespace_as_suffix": trainer.treat_whitespace_as_suffix,
        "user_defined_symbols": any(piece.type == piece.USER_DEFINED for piece in source.pieces),
        "a denormalizer": source.denormalizer_spec.precompiled_charsmap,
        "sp_model_kwargs": tokenizer.sp_model_kwargs,
        "single_word": any(token.single_word for token in tokenizer.added_tokens_decoder.values()),
    }
    for feature, is_used in features.items():
        if is_used:
            raise UnsupportedError(f"{feature} in a Marian tokenizer")


def _normalizers(spec: Any) -> list[dict[str, Any]]:
    """The steps that together do what SentencePiece's normalizer does with these settings."""
    charsmap = base64.b64encode(spec.precompiled_charsmap).decode()
    space = _METASPACE if spec.escape_whitespaces else " "
    steps = [
        (charsmap, {"type": "SentencePiece", "precompiled_charsmap": charsmap}),
        (spec.remove_extra_whitespaces, _replace(r"\A +|(?<= ) +", "")),
        (spec.add_dummy_prefix, {"type": "Prepend", "prepend": " "}),
        (spec.escape_whitespaces, _replace(" ", _METASPACE)),
        (spec.remove_extra_whitespaces, _replace(rf"{space}+\z", "")),
    ]
    return [step for is_on, step in steps if is_on]


def _vocabulary(tokenizer: Any) -> Vocabulary:
    """The text of each id. Decoding skips special tokens and SentencePiece's control pieces."""
    texts = tokenizer.decoder | {
        token_id: t.content for token_id, t in tokenizer.added_tokens_decoder.items()
    }
    tokens = [texts.get(token_id, "") for token_id in range(max(texts) + 1)]
    model = tokenizer.spm_target if tokenizer.separate_vocabs else tokenizer.spm_source
    controls = (
        token_id for token_id, token in enumerate(tokens) if model.IsControl(model.PieceToId(token))
    )
    return Vocabulary(tokens, frozenset([*tokenizer.all_special_ids, *controls]))


def _replace(pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _sequence(*steps: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Sequence", "steps": steps}
