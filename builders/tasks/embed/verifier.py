"""Comparing embeddings with those of `SentenceTransformer.encode`, or of Model2Vec's `encode`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Sample
from onnxbake.builders.tasks.encode.verifier import PromptedVerifier, users_library_model
from onnxbake.bundle import Bundle
from onnxbake.errors import OnnxbakeError, one_line

_TOLERANCE = 1e-4
"""For each value, relative to the largest one if that is above 1."""

_LEAST_QUANTIZED_COSINE = 0.95


class EmbeddingVerifier(PromptedVerifier):
    closeness = f"its cosine to the fp32 embedding is at least {_LEAST_QUANTIZED_COSINE}"

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        super().__init__(bundle)
        options, library = self.options, bundle.metadata.get("static_library")
        length = self.set_by_user.get("max_input_length")
        if library == "model2vec":
            self.model = _Model2Vec(checkpoint, options, length)
            return
        chosen = {"prompts": options["prompts"], "truncate_dim": options["dimensions"]}
        self.model = model = users_library_model(checkpoint, "SentenceTransformer", **chosen)
        if library is None:
            self.configure_transformer()
            if not checkpoint.has("modules.json"):  # A bundle pools as its bake said.
                model[1].pooling_mode = bundle.metadata["pooling"][0]
        elif length:
            side = (model.tokenizer.truncation or {}).get("direction", "right")
            model.tokenizer.enable_truncation(length, direction=side)

    def differences(self, sample: Sample, **parameters: Any) -> tuple[list[str], bool]:
        found = self.bundle.embed(sample.text, **parameters)
        prompt, normalizes = self.prompt_arguments(parameters), self.options["normalize"]
        expected = self.model.encode(sample.text, normalize_embeddings=normalizes, **prompt)
        if found.shape != expected.shape:
            return [f"the embedding has {found.size} values instead of {expected.size}"], False
        error = np.abs(found - expected).max()
        if error <= _TOLERANCE * max(np.abs(expected).max(), 1):
            return [], True
        cosine = found @ expected / (np.linalg.norm(found) * np.linalg.norm(expected))
        difference = f"a value differs by {error:.2g}, and the cosine is {cosine:.4f}"
        return [difference], bool(cosine >= _LEAST_QUANTIZED_COSINE)


class _Model2Vec:
    """Model2Vec's model at fp32, with the part of `SentenceTransformer` that the verifier calls."""

    def __init__(
        self, checkpoint: Checkpoint, options: Mapping[str, Any], max_length: int | None
    ) -> None:
        try:
            from model2vec import StaticModel
        except ImportError:
            cure = "run `pip install model2vec`"
            raise OnnxbakeError(f"this needs the extra model2vec: {cure}") from None
        checkpoint.fetch(["model.safetensors"])
        try:
            self._model = StaticModel.from_pretrained(checkpoint.folder)
        except Exception as error:  # The library and those under it raise many kinds.
            problem = f"StaticModel cannot load {checkpoint.name} ({one_line(error)})"
            raise OnnxbakeError(f"{problem}: name the bundle's checkpoint with --model") from error
        self._model.embedding = self._model.embedding.astype(np.float32)
        self._model.max_length = max_length or self._model.max_length
        self._size, self.prompts = options["dimensions"], options["prompts"] or {}

    def encode(
        self, text: str, normalize_embeddings: bool, prompt_name: str = "", prompt: str = ""
    ) -> Any:
        vector = self._model.encode(self.prompts.get(prompt_name, prompt) + text)[: self._size]
        return vector / (np.linalg.norm(vector) or 1) if normalize_embeddings else vector
