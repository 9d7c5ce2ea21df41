"""Comparing the ids of a bundle that only tokenizes."""

from collections.abc import Iterator, Sequence

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Comparison, Sample, Verifier, differ
from onnxbake.builders.tasks.oracle_loading import users_tokenizer
from onnxbake.builders.tokenizers import check
from onnxbake.bundle import Bundle


class TokenizerVerifier(Verifier):
    samples: Sequence[Sample] = tuple(map(Sample, check.TEXTS))

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        self._bundle = bundle
        self._tokenizer = users_tokenizer(checkpoint, bundle.metadata["source_lang"])

    def cases(self) -> dict[str, dict[str, int]]:
        return {"tokens": {}}

    def compare(self, samples: Sequence[Sample]) -> Iterator[Comparison]:
        for text, _ in samples:
            found = self._bundle.tokenize(text)
            expected = self._tokenizer(text, verbose=False).input_ids
            yield Comparison(text, "tokens", list(differ("input_ids", found, expected)))
