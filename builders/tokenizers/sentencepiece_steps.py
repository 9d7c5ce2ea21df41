"""Describes a tokenizer that transformers runs in Python, on SentencePiece itself.

Such a tokenizer has no `tokenizer.json`. It splits a text into pieces with SentencePiece, and looks
their ids up in a vocabulary of its own. `marian.py` and `m2m_100.py` put their descriptions
together from the parts here. Some of the steps are onnxbake's own, and not in the `tokenizers`
library: the normalizer `SentencePiece`, the models `SentencePieceBPE` and `SentencePieceUnigram`,
and the decoder `StripSpaces`.
"""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from onnxbake.graphs.core.errors import UnsupportedError

METASPACE = "▁"
_PYTHON_SPACE = r"[\s\x1c-\x1f]"
"""The characters that Python's `str.strip` removes."""

_ADDED_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip")


def refuse_unsupported(tokenizer: Any, proto: Any) -> None:
    """Refuse the options of a tokenizer, or of its SentencePiece `proto`, that no step has."""
    trainer = proto.trainer_spec
    kinds = {piece.type for piece in proto.pieces}
    is_bpe = trainer.model_type == trainer.BPE
    features = {
        "a model of words or characters": not is_bpe and trainer.model_type != trainer.UNIGRAM,
        "byte_fallback": trainer.byte_fallback,
        "treat_whitespace_as_suffix": trainer.treat_whitespace_as_suffix,
        "user_defined_symbols": proto.SentencePiece.USER_DEFINED in kinds,
        "an unused piece of BPE": is_bpe and proto.SentencePiece.UNUSED in kinds,
        "a denormalizer": proto.denormalizer_spec.precompiled_charsmap,
        "sp_model_kwargs": tokenizer.sp_model_kwargs,
        "single_word": any(token.single_word for token in tokenizer.added_tokens_decoder.values()),
    }
    for feature, is_used in features.items():
        if is_used:
            raise UnsupportedError(f"{feature} in the SentencePiece of {type(tokenizer).__name__}")


def added_tokens(tokenizer: Any) -> list[dict[str, Any]]:
    """The added tokens, all of which transformers extracts before SentencePiece normalizes."""
    return [
        {"id": token_id, "content": token.content, "normalized": False, "special": token.special}
        | {flag: getattr(token, flag) for flag in _ADDED_TOKEN_FLAGS}
        for token_id, token in tokenizer.added_tokens_decoder.items()
    ]


def normalizers(proto: Any) -> list[dict[str, Any]]:
    """The steps that together do what SentencePiece's normalizer does."""
    spec = proto.normalizer_spec
    charsmap = base64.b64encode(spec.precompiled_charsmap).decode()
    space = METASPACE if spec.escape_whitespaces else " "
    steps = [
        (charsmap, {"type": "SentencePiece", "precompiled_charsmap": charsmap}),
        (spec.remove_extra_whitespaces, replace(r"\A +|(?<= ) +", "")),
        (spec.add_dummy_prefix, {"type": "Prepend", "prepend": " "}),
        (spec.escape_whitespaces, replace(" ", METASPACE)),
        (spec.remove_extra_whitespaces, replace(rf"{space}+\z", "")),
    ]
    return [step for is_on, step in steps if is_on]


def pre_tokenizer(proto: Any) -> dict[str, Any] | None:
    """A split before each "▁" where that changes no result, as BPE is faster on words.

    Unigram is never split, since it rounds its sums along the whole text.
    """
    is_bpe = proto.trainer_spec.model_type == proto.trainer_spec.BPE
    joins_words = any(METASPACE in piece.piece[1:] for piece in proto.pieces)
    knows_metaspace = any(piece.piece == METASPACE for piece in proto.pieces)
    if not is_bpe or joins_words or not knows_metaspace:
        return None
    pattern = {"String": METASPACE}
    return {"type": "Split", "pattern": pattern, "behavior": "MergedWithNext", "invert": False}


def model(proto: Any, vocab: Mapping[str, int], unk_id: int) -> dict[str, Any]:
    """The model that splits a text into the pieces of `proto`, and gives their ids in `vocab`."""
    is_bpe = proto.trainer_spec.model_type == proto.trainer_spec.BPE
    return {
        "type": "SentencePieceBPE" if is_bpe else "SentencePieceUnigram",
        "pieces": [(each.piece, each.score) for each in proto.pieces if each.type == each.NORMAL],
        "vocab": vocab,
        "unk_id": unk_id,
    }


def template(before: Sequence[int], after: Sequence[int]) -> dict[str, Any]:
    """The post-processor that puts these ids around a text, or around a pair joined end to end."""
    first, second = ({"Sequence": {"id": text, "type_id": 0}} for text in "AB")
    start, end = ({"SpecialToken": {"id": name, "type_id": 0}} for name in ("before", "after"))
    return {
        "type": "TemplateProcessing",
        "single": [start, first, end],
        "pair": [start, first, second, end],
        "special_tokens": {"before": {"ids": list(before)}, "after": {"ids": list(after)}},
    }


def join_and_strip() -> list[dict[str, Any]]:
    """The decoder steps that do what `"".join(tokens).strip()` does."""
    strip = replace(rf"\A{_PYTHON_SPACE}+|{_PYTHON_SPACE}+\z", "") | {"type": "StripSpaces"}
    return [{"type": "Fuse"}, strip]


def replace(pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def sequence(*steps: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Sequence", "steps": steps}
