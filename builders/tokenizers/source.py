"""A checkpoint's tokenizer as the installed transformers loads it, which a bundle must match.

The compiler reads the loaded tokenizer rather than `tokenizer.json`, because transformers changes
some steps as it loads them.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from tokenizers.models import Unigram

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tokenizers.declared import settings_in
from onnxbake.builders.tokenizers.languages import set_source_language
from onnxbake.builders.tokenizers.loading import load_tokenizer
from onnxbake.builders.tokenizers.m2m_100 import describe_m2m_100, is_m2m_100
from onnxbake.builders.tokenizers.marian import describe_marian
from onnxbake.builders.tokenizers.python_code import fill_token_of, refuse_encoding_in_python
from onnxbake.builders.tokenizers.unicode import TokenizersUnicode
from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer, Vocabulary


@dataclass(frozen=True)
class SourceTokenizer:
    """transformers' tokenizer for a checkpoint, which is compiled and then compared against."""

    checkpoint: Checkpoint
    reference: Any
    """The tokenizer object of transformers."""

    @classmethod
    def load(cls, checkpoint: Checkpoint, language: str | None = None) -> "SourceTokenizer":
        reference = load_tokenizer(checkpoint.tokenizer_source)
        refuse_encoding_in_python(reference)
        set_source_language(reference, language)
        return cls(checkpoint, reference)

    @property
    def max_length(self) -> int:
        length = self.reference.model_max_length
        if not isinstance(length, int | float):
            raise BakeError(f"the tokenizer's model_max_length is {length!r}: make it a number")
        return int(length)

    @property
    def truncates_left(self) -> bool:
        return bool(self.reference.truncation_side == "left")

    @property
    def fill_token(self) -> str | None:
        """The text that makes Code Llama's tokenizer rearrange a prompt. A bundle refuses it."""
        return fill_token_of(self.reference)

    def encode(self, text: str, special_tokens: bool = True) -> list[int]:
        """The ids that calling the tokenizer gives, as its users do.

        Its method `encode` would not do, since that skips the switch to the source language.
        """
        if self.fill_token and self.fill_token in text:
            problem = f"the prompt holds {self.fill_token}, and infilling is not supported"
            raise BakeError(f"{problem}: take it out of --prefix or --system")
        return list(
            self.reference(text, add_special_tokens=special_tokens, verbose=False).input_ids
        )

    def decode(self, ids: list[int]) -> str:
        return str(self.reference.decode(ids, skip_special_tokens=True))

    def round_scores(self) -> bool:
        """Round a Unigram model's scores to float32 in place, and return whether any changed.

        SentencePiece has them as float32 too. The graph then adds them as integers, without
        float64.
        """
        backend = getattr(self.reference, "backend_tokenizer", None)
        if backend is None or not isinstance(backend.model, Unigram):
            return False
        model = json.loads(backend.to_str())["model"]
        rounded = [(piece, float(np.float32(score))) for piece, score in model["vocab"]]
        backend.model = Unigram(rounded, model["unk_id"], model["byte_fallback"])
        return rounded != [tuple(entry) for entry in model["vocab"]]

    def describe(self) -> tuple[dict[str, Any], Vocabulary]:
        """The steps in the form of a `tokenizer.json`, and the vocabulary for decoding."""
        reference = self.reference
        if hasattr(reference, "backend_tokenizer"):
            return _describe(reference.backend_tokenizer, getattr(reference, "timestamp_pat", None))
        if is_m2m_100(reference):
            logits = settings_in(self.checkpoint, "config.json").get("vocab_size")
            return describe_m2m_100(reference, logits or 0)
        return describe_marian(reference)

    def compile(self) -> GraphTokenizer:
        if self.reference.split_special_tokens:
            raise UnsupportedError("the tokenizer's split_special_tokens")
        description, vocabulary = self.describe()
        unicode = TokenizersUnicode()
        cleans_up = self._cleans_up()
        return GraphTokenizer(description, vocabulary, unicode, cleans_up, self.fill_token)

    def _cleans_up(self) -> bool:
        """Whether `clean_up_tokenization_spaces` is on and has an effect.

        transformers 5 ignores it for BPE, unless a second setting insists.
        """
        override = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
        backend = getattr(self.reference, "backend_tokenizer", None)
        is_bpe = backend is not None and type(backend.model).__name__ == "BPE"
        applies = not is_bpe or getattr(self.reference, override, True)
        return bool(self.reference.clean_up_tokenization_spaces and applies)


def _describe(backend: Any, dropped: re.Pattern[str] | None) -> tuple[dict[str, Any], Vocabulary]:
    """The description and the decoding vocabulary of a `tokenizers.Tokenizer`.

    Decoding skips the special tokens, and added ones that match `dropped`: Whisper's timestamps.
    """
    if backend.get_vocab_size() == 0:
        raise UnsupportedError("an empty vocabulary")
    description = json.loads(backend.to_str())
    special = {
        token["content"]
        for token in description["added_tokens"]
        if token["special"] or (dropped and dropped.fullmatch(token["content"]))
    }
    tokens = [backend.id_to_token(n) for n in range(max(backend.get_vocab().values()) + 1)]
    skipped = frozenset(n for n, token in enumerate(tokens) if token is None or token in special)
    return description, Vocabulary([token or "" for token in tokens], skipped)
