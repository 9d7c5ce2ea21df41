"""Describes M2M-100's tokenizer in the form of a `tokenizer.json`.

It has one SentencePiece model, and takes its ids from `vocab.json`. The ids of the language codes
follow those. A text starts with the code of the source language, and ends with EOS.
"""

from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from onnxbake.builders.tokenizers import sentencepiece_steps as steps
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.tokenizer.compiler import Vocabulary


def is_m2m_100(tokenizer: Any) -> bool:
    return type(tokenizer).__name__ == "M2M100Tokenizer"


def describe_m2m_100(tokenizer: Any, logits: int) -> tuple[dict[str, Any], Vocabulary]:
    """The description and the decoding vocabulary of an `M2M100Tokenizer`.

    `logits` is the size of the model's vocabulary, whose last ids have no token.
    """
    proto = ModelProto.FromString(tokenizer.sp_model.serialized_model_proto())
    steps.refuse_unsupported(tokenizer, proto)
    if not proto.normalizer_spec.remove_extra_whitespaces:
        feature = "remove_extra_whitespaces=false in the SentencePiece of M2M100Tokenizer"
        raise UnsupportedError(feature)
    vocab = tokenizer.encoder | tokenizer.lang_token_to_id | tokenizer.get_added_vocab()
    vocabulary = _vocabulary(tokenizer, max(logits, max(vocab.values()) + 1))
    # An id without a token decodes to the text "<unk>", even though that token's own id is skipped.
    # SentencePiece then decodes what follows as a new text, which loses its leading spaces.
    restart = {"type": "StripAfter", "tokens": tokenizer.all_special_tokens}
    description = {
        "added_tokens": steps.added_tokens(tokenizer),
        "normalizer": steps.sequence(*steps.normalizers(proto)),
        "pre_tokenizer": steps.pre_tokenizer(proto),
        "model": steps.model(proto, vocab, tokenizer.encoder[tokenizer.unk_token]),
        "post_processor": steps.template(tokenizer.prefix_tokens, tokenizer.suffix_tokens),
        "decoder": steps.sequence(restart, *steps.join_and_strip()),
    }
    return description, vocabulary


def _vocabulary(tokenizer: Any, size: int) -> Vocabulary:
    """The text of each id, as SentencePiece decodes it after a word.

    It turns "▁" into a space only in its own pieces, and `vocab.json` may have others.
    """
    special = set(tokenizer.all_special_tokens)
    tokens = tokenizer.convert_ids_to_tokens(list(range(size)))
    texts = [it if it in special else tokenizer.sp_model.decode(["a", it])[1:] for it in tokens]
    # transformers 4 skips an id without a token, and transformers 5 writes "<unk>" for it.
    empty = (
        token_id
        for token_id, text in enumerate(texts)
        if not (tokenizer.decode([token_id], skip_special_tokens=True) if text in special else text)
    )
    return Vocabulary(texts, frozenset([*tokenizer.all_special_ids, *empty]))
