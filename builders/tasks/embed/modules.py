"""The modules of sentence-transformers that follow the transformer, read into a `Pooler`."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.tasks.encode.library_files import (
    MODULES,
    Module,
    refuse_other_keys,
    torch_activation,
)
from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.encoder import Head, Normalize, Pooler, PoolingMode

_MODE_BY_OLD_KEY: dict[str, PoolingMode] = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
"""Older versions save a switch for each mode. Their vectors are joined in this order."""

_POOLING_KEYS = (
    "pooling_mode",
    "include_prompt",
    "embedding_dimension",
    "word_embedding_dimension",
)
_DENSE_KEYS = ("in_features", "out_features", "bias", "activation_function")
_VECTOR = "sentence_embedding"


class Embedder(NamedTuple):
    """What makes an embedding of the encoder's hidden states."""

    pooler: Pooler
    size: int
    pools_prompt: bool = True

    def then(self, head: Head, size: int | None = None) -> "Embedder":
        return self._replace(pooler=self.pooler.then(head), size=size or self.size)


def read_embedder(checkpoint: Checkpoint, modules: Sequence[Module], width: int) -> Embedder:
    """`width` is the encoder's. A `Dropout` module does nothing outside of training."""
    modules = [module for module in modules if module.kind != "Dropout"]
    for index, module in enumerate(modules):
        if module.kind not in (("Dense", "Normalize") if index else ("Pooling",)):
            cure = "use a checkpoint of a Transformer, a Pooling, and then only Dense and Normalize"
            raise UnsupportedError(f"the module {module.kind} in {MODULES}", cure)
    if not modules:
        raise BakeError(f"{MODULES} has no Pooling module: add one, with sentence-transformers")
    embedder = _pooling(checkpoint, modules[0], width)
    for module in modules[1:]:
        if module.kind == "Dense":
            embedder = embedder.then(*_dense(checkpoint, module, embedder.size))
        else:
            if checkpoint.fetched(f"{module.path}/config.json"):
                _config(checkpoint, module, ())
            embedder = embedder.then([Normalize()])
    return embedder


def _pooling(checkpoint: Checkpoint, module: Module, width: int) -> Embedder:
    config, file = _config(checkpoint, module, (*_POOLING_KEYS, *_MODE_BY_OLD_KEY))
    switched_on = [mode for key, mode in _MODE_BY_OLD_KEY.items() if config.get(key)]
    modes = config.get("pooling_mode") or switched_on or "mean"
    modes = modes if isinstance(modes, list) else [modes]
    if unknown := [mode for mode in modes if mode not in get_args(PoolingMode)]:
        raise UnsupportedError(f"the pooling mode {unknown[0]} in {file}")
    return Embedder(Pooler(modes, []), width * len(modes), bool(config.get("include_prompt", True)))


def _dense(checkpoint: Checkpoint, module: Module, inputs: int) -> tuple[Head, int]:
    config, file = _config(checkpoint, module, _DENSE_KEYS)
    outputs = config.get("out_features")
    if config.get("in_features") != inputs or not isinstance(outputs, int):
        raise BakeError(f"{file} must have {inputs} in_features, and its out_features: correct it")
    weights = Weights(checkpoint.subfolder(module.path))
    weights.rename(lambda name: f"{module.path}.{name}")  # A weight is known by its name alone.
    linear = weights.linear(f"{module.path}.linear", inputs, outputs, bias=config.get("bias", True))
    weights.check()
    activation = torch_activation(config.get("activation_function", "torch.nn.Tanh"), file)
    return [linear, activation], outputs


def _config(
    checkpoint: Checkpoint, module: Module, keys: Sequence[str]
) -> tuple[dict[str, Any], str]:
    """Return a module's settings, which must be among `keys`, and the name of their file."""
    file = f"{module.path}/config.json"
    checkpoint.fetch([file])
    config = checkpoint.json(file)
    # A module may say which value it reads and writes. That must be the pooled vector.
    names = [
        key for key in ("module_input_name", "module_output_name") if config.get(key) == _VECTOR
    ]
    refuse_other_keys(config, (*keys, *names), file)
    return config, file
