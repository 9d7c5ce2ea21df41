"""Comparing embeddings with those of `SentenceTransformer.encode`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Sample
from onnxbake.builders.tasks.encode.verifier import EncoderVerifier, users_library_model
from onnxbake.bundle import Bundle

_TOLERANCE = 1e-4
"""For each value, relative to the largest one if that is above 1."""

_LEAST_QUANTIZED_COSINE = 0.95


class EmbeddingVerifier(EncoderVerifier):
    closeness = f"its cosine to the fp32 embedding is at least {_LEAST_QUANTIZED_COSINE}"

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        super().__init__(bundle)
        self._options = options = bundle.metadata["options"]
        chosen = {"prompts": options["prompts"], "truncate_dim": options["dimensions"]}
        self._model = model = users_library_model(checkpoint, "SentenceTransformer", **chosen)
        if not checkpoint.has("modules.json"):
            # A bundle pools as its bake said, and applies no chat template that the tokenizer has.
            model[1].pooling_mode = bundle.metadata["pooling"][0]
            model[0].modality_config.pop("message", None)
        self.limit_length(model.tokenizer, model[0].model)

    def cases(self) -> Mapping[str, Mapping[str, Any]]:
        takes_prompt = "prompt" in self.bundle.parameters
        names = [name for name, text in self._model.prompts.items() if text and takes_prompt]
        return {"defaults": {}} | {f"prompt={name}": {"prompt": name} for name in names}

    def differences(self, sample: Sample, **parameters: Any) -> tuple[list[str], bool]:
        found = self.bundle.embed(sample.text, **parameters)
        names = [*parameters.values()] or self.set_by_user.get("prompt")
        prompt = (
            {} if names is None else {"prompt_name": names[0]} if any(names) else {"prompt": ""}
        )
        normalizes = self._options["normalize"]
        expected = self._model.encode(sample.text, normalize_embeddings=normalizes, **prompt)
        if found.shape != expected.shape:
            return [f"the embedding has {found.size} values instead of {expected.size}"], False
        error = np.abs(found - expected).max()
        cosine = found @ expected / (np.linalg.norm(found) * np.linalg.norm(expected))
        is_equal = error <= _TOLERANCE * max(np.abs(expected).max(), 1)
        difference = f"a value differs by {error:.2g}, and the cosine is {cosine:.4f}"
        return [] if is_equal else [difference], bool(cosine >= _LEAST_QUANTIZED_COSINE)
