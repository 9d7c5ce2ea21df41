"""Static embeddings: a table with a vector for each token, and no transformer.

Model2Vec and sentence-transformers both save such models, and read a text a little differently. A
bundle follows the one that saved the checkpoint, which shows in the name of the table.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import tokenizers

from onnxbake.builders.checkpoint.config import from_json
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.stored import Stored
from onnxbake.builders.checkpoint.weight_files import open_weights
from onnxbake.builders.checkpoint.weights import finite
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.encode.library_files import MODULES, LibraryFiles, Module
from onnxbake.builders.tasks.encode.loading import ReaderBake
from onnxbake.builders.tasks.encode.modules import Embedder, with_modules
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.encoder import Encoder, Normalize, Pooler
from onnxbake.graphs.description.transformer import Floats, Stack, Weight
from onnxbake.graphs.tasks.encode.bags import Bags

_NO_LIMIT = 2**30


@dataclass(frozen=True, kw_only=True)
class _Model2VecConfig:
    normalize: bool = False
    max_length: int | None = 512


class StaticBake(ReaderBake):
    """One bake of static embeddings. To the graph, they are an encoder without blocks."""

    def __init__(self, files: LibraryFiles, options: Options, task: Task) -> None:
        super().__init__(checkpoint := files.model, options, task)
        self._modules, stored = files.modules, open_weights(checkpoint)
        self._tokenizer = tokenizer = _read_tokenizer(checkpoint.tokenizer_source)
        cut = tokenizer.truncation or {"max_length": None, "direction": "right"}
        self._config = None
        if "embeddings" in stored:
            self._config = from_json(_Model2VecConfig, checkpoint.json("config.json"))
            cut = {"max_length": self._config.max_length, "direction": "right"}
        table = _table(stored, checkpoint.name, max(tokenizer.get_vocab().values(), default=0) + 1)
        stack = Stack(embedding=table, blocks=[], final_norm=None)
        positions = cut["max_length"] or _NO_LIMIT
        self.encoder = Encoder(stack=stack, max_positions=positions, extrapolates=True)

        from transformers import PreTrainedTokenizerFast  # Slow to import.

        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.post_processor = None
        reference = PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, truncation_side=cut["direction"]
        )
        self.source = SourceTokenizer(checkpoint, reference)

    @property
    def library(self) -> str:
        return "sentence-transformers" if self._config is None else "model2vec"

    def embedder(self, checkpoint: Checkpoint) -> Embedder:
        """`checkpoint` is the whole one, which holds the folders of any further modules."""
        mean = Embedder(Pooler(["mean"], []), self.encoder.width)
        if self._config is None:
            return with_modules(mean, checkpoint, self._modules)
        if others := [it.kind for it in self._modules if it != Module("Normalize", it.path)]:
            cure = "load the model with sentence-transformers, and save it again"
            raise UnsupportedError(f"the module {others[0]} in Model2Vec's {MODULES}", cure)
        if self._modules and not self._config.normalize:
            problem = f"{MODULES} lists Normalize, but config.json does not have normalize"
            raise BakeError(f"{problem}: make the two agree")
        return mean.then([Normalize()]) if self._config.normalize else mean

    def bags(self, prompts: Sequence[str]) -> Bags:
        empty_id = self.encoder.vocab_size - 1
        if self._config is None:
            return Bags(prompts=prompts, empty_id=empty_id)
        model = json.loads(self._tokenizer.to_str())["model"]
        vocabulary = self._tokenizer.get_vocab()
        usual_length = int(median(map(len, vocabulary)))
        return Bags(
            prompts=prompts,
            empty_id=empty_id,
            unknown_id=model.get("unk_id", vocabulary.get(model.get("unk_token"))),
            token_characters=usual_length if self._config.max_length else None,
        )


def _read_tokenizer(checkpoint: Checkpoint) -> Any:
    """Both libraries read this file alone, whatever class a tokenizer_config.json names."""
    path = checkpoint.path("tokenizer.json")
    try:
        return tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises no narrower class.
        raise BakeError(f"{path} is no tokenizer ({one_line(error)}): restore the file") from error


def _table(stored: Mapping[str, Stored], name: str, token_count: int) -> Weight:
    """Return a vector for each token, and then one of zeros.

    Model2Vec may have a `mapping` from tokens to fewer vectors, and `weights` by which it
    multiplies them. It takes vectors of int8 as they are, without a scale.
    """
    key = "embeddings" if "embeddings" in stored else "embedding.weight"
    known = {key, "mapping", "weights"} if key == "embeddings" else {key}
    shapes = {each: list(tensor.shape) for each, tensor in stored.items()}
    by_token = [shapes[each] for each in ("mapping", "weights") if each in shapes]
    vectors = shapes.get(key, [])
    rows = (shapes.get("mapping") or vectors or [0])[0]
    fits = len(vectors) == 2 and rows >= token_count and all(it == [rows] for it in by_token)
    if not fits or not known.issuperset(stored):
        problem = (
            f"the weights of {name} are no table with a vector for each of {token_count} tokens"
        )
        cure = "use the tokenizer and the weights of one dense checkpoint"
        raise BakeError(f"{problem} ({shapes!s:.200}): {cure}")

    def read() -> Floats:
        values = stored[key].read()
        if "mapping" in stored:
            mapping = stored["mapping"].read().astype(np.int64)
            if mapping.min() < 0 or mapping.max() >= len(values):
                raise BakeError(f"the mapping of {name} points past its vectors: restore the file")
            values = values[mapping]
        if "weights" in stored:
            values = values * stored["weights"].read()[:, None]
        return np.pad(finite(values, key), [(0, 1), (0, 0)])

    return Weight(key, (rows + 1, vectors[1]), read)
