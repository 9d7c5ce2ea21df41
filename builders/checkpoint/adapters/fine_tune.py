"""A base and its adapter as one checkpoint, so that no family or task has to know of adapters."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from onnxbake.builders.checkpoint.adapters import model_config, names
from onnxbake.builders.checkpoint.adapters.changes import Change, read_changes
from onnxbake.builders.checkpoint.adapters.merging import Merger
from onnxbake.builders.checkpoint.adapters.settings import PeftSettings
from onnxbake.builders.checkpoint.adapters.ties import tied_groups
from onnxbake.builders.checkpoint.config import architectures, label_names
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.stored import Stored
from onnxbake.builders.checkpoint.weight_files import open_weights
from onnxbake.errors import BakeError, warn

_CONFIG, _GENERATION_CONFIG = "config.json", "generation_config.json"

LIBRARY_FILE = re.compile(
    r"modules\.json|config_sentence_transformers\.json|sentence_[\w-]+_config\.json|\d+_\w+/.*"
)
"""The files that sentence-transformers adds to a checkpoint."""

_TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "tokenizer.model", "spiece.model"),
    *("vocab.json", "vocab.txt", "added_tokens.json", "special_tokens_map.json"),
    "chat_template.jinja",
)


def has_tokenizer_files(checkpoint: Checkpoint) -> bool:
    return any(map(checkpoint.has, _TOKENIZER_FILES))


@dataclass(frozen=True, kw_only=True)
class FineTune(Checkpoint):
    """Its weights are the merged ones. Any other file is the adapter's if it has one.

    `name` and `revision` are those of the model that the user named, and `folder` is the base's.
    """

    base: Checkpoint
    adapter: Checkpoint
    settings: PeftSettings

    @cached_property
    def changes(self) -> list[Change]:
        return read_changes(self.adapter, self.settings)

    @property
    def _has_own_config(self) -> bool:
        return self.adapter.name != self.base.name and self.adapter.has(_CONFIG)

    @cached_property
    def _config(self) -> dict[str, Any]:
        own = self.adapter.json(_CONFIG) if self._has_own_config else None
        return model_config.tuned_config(self.base.json(_CONFIG), own, self.settings, self.changes)

    @cached_property
    def _has_new_head(self) -> bool:
        is_same_class = architectures(self._config) == architectures(self.base.json(_CONFIG))
        return model_config.has_task_head(self._config) and not is_same_class

    @property
    def extracts_features(self) -> bool:
        """Whether the adapter was trained for embeddings, on a model without a head."""
        is_for_features = self.settings.values.get("task_type") == "FEATURE_EXTRACTION"
        return is_for_features and not model_config.has_task_head(self._config)

    @property
    def tokenizer_source(self) -> Checkpoint:
        own = self.adapter if has_tokenizer_files(self.adapter) else self.base
        return self.tokenizer_from or own

    @property
    def misfit_cure(self) -> str:
        return (
            "name the base that the adapter was trained on, and save with the adapter each layer"
            " that the base lacks or that was resized, by naming it in modules_to_save"
        )

    def _owner(self, file: str) -> Checkpoint:
        if file == _GENERATION_CONFIG:
            return self.adapter if self.adapter.fetched(file) else self.base
        # A classifier that was trained on an embedding model has no use for its pooling.
        if LIBRARY_FILE.fullmatch(file) and (
            self.adapter.has("modules.json") or self._has_new_head
        ):
            return self.adapter
        return self.base

    def has(self, file: str) -> bool:
        return self._owner(file).has(file)

    def files(self) -> list[str]:
        listed = dict.fromkeys([*self.base.files(), *self.adapter.files()])
        return [file for file in listed if file in self._owner(file).files()]

    def onnx_files(self) -> list[str]:
        """An export of the base does not have the adapter."""
        return []

    def fetch(self, files: Sequence[str]) -> None:
        for owner in (self.base, self.adapter):
            owner.fetch([file for file in files if self._owner(file) is owner])

    def subfolder(self, name: str) -> Checkpoint:
        return self._owner(f"{name}/").subfolder(name)

    def path(self, file: str) -> Path:
        return self._owner(file).path(file)

    def json(self, file: str) -> dict[str, Any]:
        return dict(self._config) if file == _CONFIG else super().json(file)

    def adapted(self, stored: Mapping[str, Stored]) -> dict[str, Stored]:
        if self._has_new_head:  # transformers drops a head that the new class does not have.
            stored = {n: it for n, it in stored.items() if not names.is_classifier(n)}
        merged = Merger(self.settings, self._config, self.base.name).merge(stored, self.changes)
        labels = label_names(self._config) if model_config.has_labels(self._config) else []
        if labels[1:2] == ["LABEL_1"] and not self._has_own_config:
            cause = "an adapter records no labels or problem_type, so the labels are LABEL_0 and on"
            warn(f"{cause}: to bake yours, {model_config.SAVE_CONFIG}")
        return merged

    def for_transformers(self) -> Checkpoint:
        """The merged model, saved in a temporary folder. This holds all weights in memory."""
        folder, config = self.temporary_folder(), self.json(_CONFIG)
        stored = open_weights(self)
        if config.get("is_encoder_decoder"):
            self._refuse_untied(stored)
        tensors = {name: np.ascontiguousarray(it.read()) for name, it in stored.items()}
        if names.HEAD in tensors and not config.get("is_encoder_decoder"):
            config["tie_word_embeddings"] = False
        try:
            safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
            (folder / _CONFIG).write_text(json.dumps(config))
        except (OSError, safetensors.SafetensorError) as error:
            cure = "set TMPDIR to a folder with room for it"
            raise BakeError(
                f"cannot write the merged model in {folder} ({error}): {cure}"
            ) from error
        return Checkpoint(self.name, folder, None)

    def _refuse_untied(self, merged: Mapping[str, Stored]) -> None:
        """transformers would load the matrices that the adapter has set apart as one again."""
        before, after = (tied_groups(it, self._config) for it in (open_weights(self.base), merged))
        if len(after) > len(before):
            raise BakeError(
                f"the adapter gives different values to the embeddings that {self.base.name} shares"
                " among its encoder, decoder and head, and Optimum can export them only as one:"
                " train without changing them, or on a base of a built-in family"
            )
