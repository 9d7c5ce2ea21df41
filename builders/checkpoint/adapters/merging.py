"""Applying an adapter's changes to the tensors of its base, to give the model that was trained.

The result is a tensor for each name, whose `read` merges that weight alone.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onnxbake.builders.checkpoint.adapters import names
from onnxbake.builders.checkpoint.adapters.changes import ONE_RUN, Change
from onnxbake.builders.checkpoint.adapters.lora import Lora
from onnxbake.builders.checkpoint.adapters.model_config import SAVE_EMBEDDINGS, vocabulary_size
from onnxbake.builders.checkpoint.adapters.settings import PeftSettings
from onnxbake.builders.checkpoint.adapters.ties import are_equal, tied_groups
from onnxbake.builders.checkpoint.stored import Stored
from onnxbake.errors import BakeError
from onnxbake.graphs.description.transformer import Floats

_TYPES_WITH_CONV1D = ("gpt2", "openai-gpt", "imagegpt")
_CONV1D_LAYERS = ("c_attn", "q_attn", "c_proj", "c_fc")
_LOGITS_BIAS = "final_logits_bias"
_ALWAYS_TIED = ("t5", "mt5")
"""transformers 5 tells peft that these are tied, even if the head has values of its own."""


class Merger:
    """Merges one adapter. `config` is the fine-tuned model's, and `base` names its base."""

    def __init__(self, settings: PeftSettings, config: Mapping[str, Any], base: str) -> None:
        self._settings, self._config, self._base = settings, config, base

    def merge(self, stored: Mapping[str, Stored], changes: Sequence[Change]) -> dict[str, Stored]:
        # Only a multimodal checkpoint's text model is baked, so its other parts need no merging.
        image_parts = {names.top_module(name) for name in stored if names.is_for_images(name)}
        changes = [it for it in changes if names.top_module(it.name) not in image_parts]
        self._require_saved_modules(stored, changes)
        left = {names.plain(change.name): change for change in changes}
        if len(left) < len(changes):
            raise BakeError(f"the adapter has two spellings of one weight: {ONE_RUN}")
        if self._config.get("model_type") in _ALWAYS_TIED and names.HEAD in stored:
            _give_tokens_to_head(left)
        merged = dict(stored)
        if any(map(names.has_row_per_token, left)):
            for group in tied_groups(stored, self._config):
                own = {name: it for name in group if (it := left.pop(names.plain(name), None))}
                tensors = self._tied(stored[group[0]], group, own)
                # The names that the base leaves out are needed only once the values part.
                has_parted = any(it is not tensors[group[0]] for it in tensors.values())
                merged |= {n: it for n, it in tensors.items() if n in stored or has_parted}
        spelling = {names.plain(name): name for name in stored}
        for plain_name, change in left.items():
            name = change.name if change.name in stored else spelling.get(plain_name, change.name)
            # A class may have a pooler that the base lacks. A task that reads it finds it missing.
            if name in stored or change.saved or names.top_module(name) != "pooler":
                merged[name] = self._changed(stored.get(name), change)
        if (bias := merged.get(_LOGITS_BIAS)) and (size := vocabulary_size(self._config)):
            merged[_LOGITS_BIAS] = _resized(bias, (1, size))  # transformers resizes it with zeros.
        return merged

    def _require_saved_modules(
        self, stored: Mapping[str, Stored], changes: Sequence[Change]
    ) -> None:
        """peft lists some modules whether a model has them or not, so only the base's count."""
        saved = [change.name for change in changes if change.saved]
        text_weights = [name for name in stored if not names.is_for_images(name)]
        for module in self._settings.modules_to_save:
            in_base, in_adapter = (
                any(f".{names.plain(module)}." in f".{name}" for name in each)
                for each in (text_weights, saved)
            )
            if in_base and not in_adapter:
                raise BakeError(f"the adapter lacks {module}, of its modules_to_save: {ONE_RUN}")

    def _tied(
        self, matrix: Stored, group: Sequence[str], changes: Mapping[str, Change]
    ) -> dict[str, Stored]:
        """The tensor for each name of a tied matrix.

        A module in `modules_to_save` gets a copy of its own, and the others share the frozen
        matrix. A LoRA changes only its own layer, as in training. `merge_and_unload` would add it
        to the matrix, and so to every layer that shares it.
        """
        copies = {name: it for name, it in changes.items() if self._is_copied(it)}
        sharing = [name for name in group if name not in copies]
        shared_changes = [changes[name] for name in sharing if name in changes]
        saved = [it.saved for it in shared_changes if it.saved]
        if not all(are_equal(saved[0], other) for other in saved[1:]):
            problem = f"the adapter has different values for {' and '.join(sharing)}"
            raise BakeError(f"{problem}, which {self._base} ties: name a base that is untied")
        shared = matrix
        for change in [it for it in shared_changes if it.saved] or shared_changes:
            shared = self._frozen(shared, change)
        if tokens := self._tied_tokens(shared_changes, group):
            shared = self._trained(shared, replace(tokens, lora={}))
        merged = dict.fromkeys(sharing, shared)
        for name, change in changes.items():
            if name in copies:
                merged[name] = self._changed(matrix, change)
            else:
                own = replace(change, tokens=None) if change is tokens else change
                merged[name] = self._trained(shared, own)
        return merged

    def _tied_tokens(self, changes: Sequence[Change], group: Sequence[str]) -> Change | None:
        """The trained rows that peft gives to every name of the matrix, if there are any.

        Those are the rows of the model's input embeddings, unless another name has other rows.
        """
        trained = [change for change in changes if change.tokens]
        embeddings = [name for name in map(names.plain, group) if names.is_embedding(name)]
        if self._config.get("model_type") == "marian":
            embeddings = [names.ENCODER]
        elif names.SHARED in embeddings:
            embeddings = [names.SHARED]
        for change in trained:
            is_input = names.plain(change.name) in embeddings
            indices = self._settings.token_indices(change.module)
            if is_input and all(self._settings.token_indices(c.module) == indices for c in trained):
                return change
        return None

    def _is_copied(self, change: Change) -> bool:
        is_listed = change.module.endswith(tuple(self._settings.modules_to_save))
        return bool(change.saved) and is_listed and not self._settings.ties_saved_modules

    def _changed(self, original: Stored | None, change: Change) -> Stored:
        return self._trained(self._frozen(original, change), change)

    def _frozen(self, original: Stored | None, change: Change) -> Stored:
        """The tensor under the LoRA and the trained rows.

        PiSSA and OLoRA take a part out of the base's. One that the adapter saved lacks it already.
        """
        name, tensor = change.name, change.saved or original
        if original is None and "bias" in change.lora:
            problem = f"lora_bias gives {change.module} a bias, which that layer does not have"
            raise BakeError(f"{problem}: it cannot be merged, so train without lora_bias")
        if tensor is None or (original is None and not names.is_task_head(name)):
            raise self._misfit(f"it changes {name}, which the base does not have")
        if original is not None and not _may_replace(name, original.shape, tensor.shape):
            raise self._misfit(f"{name} is {list(tensor.shape)} instead of {list(original.shape)}")
        if self._settings.changes_the_base and "A" in change.lora and not change.saved:
            return _edited(tensor, self._lora(tensor, change).take_out_of)
        return tensor

    def _trained(self, tensor: Stored, change: Change) -> Stored:
        if change.tokens:
            tensor = self._with_tokens(tensor, change.tokens, change)
        if bias := change.lora.get("bias"):
            if bias.shape != tensor.shape:
                raise self._misfit(f"the lora_B.bias of {change.module} has another size")
            scale = np.float32(self._settings.scale(change.module))
            return replace(tensor, read=lambda: tensor.read() + bias.read() * scale)
        return _edited(tensor, self._lora(tensor, change).add_to) if change.lora else tensor

    def _lora(self, tensor: Stored, change: Change) -> Lora:
        parts, scale = change.lora, self._settings.scale(change.module)
        if "embedding_A" in parts:
            a, b, is_transposed = parts["embedding_A"], parts["embedding_B"], True
        else:
            a, b = parts["A"], parts["B"]
            is_transposed = self._config.get("model_type") in _TYPES_WITH_CONV1D
            is_transposed &= change.module.endswith(_CONV1D_LAYERS)
        lora = Lora(a, b, scale, parts.get("magnitude"), is_transposed, self._settings.init)
        if not lora.fits(tensor.shape):
            cure = f", or if tokens were added, {SAVE_EMBEDDINGS}"
            raise self._misfit(
                f"the LoRA of {change.module} is not for a matrix {list(tensor.shape)}",
                cure if names.has_row_per_token(change.name) else "",
            )
        return lora

    def _with_tokens(self, tensor: Stored, rows: Stored, change: Change) -> Stored:
        """Trained rows may lie beyond the base's, if every row there is one of them."""
        indices = self._settings.token_indices(change.module)
        if rows.shape[1:] != tensor.shape[1:]:
            raise self._misfit(f"the trainable tokens of {change.module} have another width")
        count = tensor.shape[0] + len({index for index in indices if index >= tensor.shape[0]})
        if max(indices) >= count:
            problem = f"the adapter adds tokens to {change.module}, and holds only some new rows"
            raise BakeError(f"{problem}: {SAVE_EMBEDDINGS}")

        def put_rows(values: Floats) -> None:
            values[indices] = rows.read()

        return _edited(_resized(tensor, (count, *tensor.shape[1:])), put_rows)

    def _misfit(self, problem: str, other_cure: str = "") -> BakeError:
        cure = (
            "name the model that it was trained on, as in `onnxbake build BASE --adapter ADAPTER`"
        )
        return BakeError(f"the adapter does not fit {self._base} ({problem}): {cure}{other_cure}")


def _give_tokens_to_head(changes: dict[str, Change]) -> None:
    """Put the trained rows of the shared matrix in the head too, unless that has its own."""
    if (shared := changes.get(names.SHARED)) and shared.tokens:
        head = changes.get(names.HEAD, Change(names.HEAD))
        changes[names.HEAD] = replace(head, tokens=head.tokens or shared.tokens)


def _may_replace(name: str, old: tuple[int, ...], new: tuple[int, ...]) -> bool:
    """An adapter may change the number of tokens or of labels, and no other size."""
    has_free_rows = names.has_row_per_token(name) or names.is_task_head(name)
    return old == new or (has_free_rows and old[1:] == new[1:])


def _edited(tensor: Stored, edit: Callable[[Floats], None]) -> Stored:
    def read() -> Floats:
        # A reader may return a view of memory that it uses again, which must stay as it is.
        values: Floats = np.require(tensor.read(), requirements=["O", "W"])
        edit(values)
        return values

    return replace(tensor, read=read)


def _resized(tensor: Stored, shape: tuple[int, ...]) -> Stored:
    """The tensor cut to that shape, or padded to it with zeros."""

    def read() -> Floats:
        values = tensor.read()[tuple(map(slice, shape))]
        return np.pad(
            values, [(0, new - old) for new, old in zip(shape, values.shape, strict=True)]
        )

    return tensor if shape == tensor.shape else Stored(tensor.dtype, shape, read)
