"""Describes Marian's tokenizer in the form of a `tokenizer.json`.

It has a SentencePiece model for each side, and may read a language code from the start of a text.
The step for that, `LanguageCode`, is onnxbake's own.
"""

from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from onnxbake.builders.tokenizers import sentencepiece_steps as steps
from onnxbake.graphs.tokenizer.compiler import Vocabulary


def describe_marian(tokenizer: Any) -> tuple[dict[str, Any], Vocabulary]:
    """The description and the decoding vocabulary of a `MarianTokenizer`."""
    source = ModelProto.FromString(tokenizer.spm_source.serialized_model_proto())
    steps.refuse_unsupported(tokenizer, source)
    vocab = tokenizer.encoder
    unk_id = tokenizer.unk_token_id
    codes = {
        text: token_id
        for text, token_id in vocab.items()
        if text.startswith(">>") and text.endswith("<<")
    }
    language_code = {"type": "LanguageCode", "codes": codes, "unk_id": unk_id}
    description = {
        "added_tokens": steps.added_tokens(tokenizer),
        "normalizer": steps.sequence(language_code, *steps.normalizers(source)),
        "pre_tokenizer": steps.pre_tokenizer(source),
        "model": steps.model(source, vocab, unk_id),
        "post_processor": steps.template([], [tokenizer.eos_token_id]),
        "decoder": steps.sequence(steps.replace(steps.METASPACE, " "), *steps.join_and_strip()),
    }
    return description, _vocabulary(tokenizer)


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
