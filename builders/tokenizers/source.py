"""Loading a checkpoint's tokenizer. The installed transformers is the truth about it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tokenizers.models import Unigram

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.tokenizers.languages import set_source_language
from onnxbake.builders.tokenizers.marian import describe_marian
from onnxbake.builders.tokenizers.unicode import TokenizersUnicode
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer, Vocabulary

_VOCABULARIES = ("tokenizer.json", "*.model", "*.spm", "vocab.txt", "vocab.json")


@dataclass(frozen=True)
class SourceTokenizer:
    checkpoint: Checkpoint
    reference: Any
    """transformers' own."""

    @classmethod
    def load(cls, checkpoint: Checkpoint, language: str | None = None) -> "SourceTokenizer":
        has_class = _names_a_class(checkpoint)
        _check_files(checkpoint, _VOCABULARIES)
        if not has_class and not checkpoint.has("tokenizer.json"):
            cure = 'add a tokenizer_config.json such as {"tokenizer_class": "BertTokenizer"}'
            raise BakeError(f"{checkpoint.name} does not say which tokenizer it has: {cure}")
        import transformers  # Slow to import, so cheap errors come first.

        kind = transformers.AutoTokenizer if has_class else transformers.PreTrainedTokenizerFast
        try:
            reference = kind.from_pretrained(checkpoint.folder, trust_remote_code=False)
        except Exception as error:
            raise BakeError(
                f"transformers cannot load the tokenizer of {checkpoint.name} ({one_line(error)}):"
                " restore its files, with no byte order marks"
            ) from error
        _check_files(checkpoint, ["tokenizer.json", *reference.vocab_files_names.values()])
        set_source_language(reference, language)
        return cls(checkpoint, reference)

    @property
    def max_length(self) -> int:
        length = self.reference.model_max_length
        if not isinstance(length, int | float):
            raise BakeError(f"the tokenizer's model_max_length is {length!r}: make it a number")
        return int(length)

    @property
    def cuts_from_left(self) -> bool:
        return bool(self.reference.truncation_side == "left")

    def encode(self, text: str, special_tokens: bool = True) -> list[int]:
        return list(self.reference.encode(text, add_special_tokens=special_tokens, verbose=False))

    def decode(self, ids: list[int]) -> str:
        return str(self.reference.decode(ids, skip_special_tokens=True))

    def round_scores(self) -> bool:
        """Make a Unigram model's scores float32, as in SentencePiece. Says if any changed."""
        backend = getattr(self.reference, "backend_tokenizer", None)
        if backend is None or not isinstance(backend.model, Unigram):
            return False
        model = json.loads(backend.to_str())["model"]
        rounded = [(piece, float(np.float32(score))) for piece, score in model["vocab"]]
        backend.model = Unigram(rounded, model["unk_id"], model["byte_fallback"])
        return rounded != [tuple(entry) for entry in model["vocab"]]

    def compile(self) -> GraphTokenizer:
        reference = self.reference
        if reference.split_special_tokens:
            raise UnsupportedError("the tokenizer's split_special_tokens")
        if hasattr(reference, "backend_tokenizer"):
            description, vocabulary = _describe(reference.backend_tokenizer)
        elif type(reference).__name__ == "MarianTokenizer":
            description, vocabulary = describe_marian(reference)
        else:
            raise UnsupportedError(f"{type(reference).__name__}, a tokenizer written in Python,")
        return GraphTokenizer(description, vocabulary, TokenizersUnicode(), self._cleans_up())

    def _cleans_up(self) -> bool:
        """Whether the setting has an effect: transformers 5 ignores it for BPE."""
        override = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
        backend = getattr(self.reference, "backend_tokenizer", None)
        is_bpe = backend is not None and type(backend.model).__name__ == "BPE"
        applies = not is_bpe or getattr(self.reference, override, True)
        return bool(self.reference.clean_up_tokenization_spaces and applies)


def _names_a_class(checkpoint: Checkpoint) -> bool:
    own = (
        checkpoint.json("tokenizer_config.json") if checkpoint.has("tokenizer_config.json") else {}
    )
    return checkpoint.has("config.json") or "tokenizer_class" in own


def _check_files(checkpoint: Checkpoint, patterns: Sequence[str]) -> None:
    """Without its files, transformers 5 makes up an empty vocabulary."""
    found = [path.name for pattern in patterns for path in checkpoint.folder.glob(pattern)]
    checkpoint.path(found[0] if found else " or ".join(dict.fromkeys(patterns)))
    if found[0] == "vocab.json" and not checkpoint.has("source.spm"):
        checkpoint.path("merges.txt")


def _describe(backend: Any) -> tuple[dict[str, Any], Vocabulary]:
    if "decode" in vars(backend):  # As in CLIP's.
        raise UnsupportedError("a tokenizer whose decoding is changed in Python")
    if backend.get_vocab_size() == 0:
        raise UnsupportedError("an empty vocabulary")
    description = json.loads(backend.to_str())
    special = {token["content"] for token in description["added_tokens"] if token["special"]}
    tokens = [backend.id_to_token(n) for n in range(max(backend.get_vocab().values()) + 1)]
    skipped = frozenset(n for n, token in enumerate(tokens) if token is None or token in special)
    return description, Vocabulary([token or "" for token in tokens], skipped)
