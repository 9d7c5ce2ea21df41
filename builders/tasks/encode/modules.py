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
from onnxbake.graphs.description.transformer import Norm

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
_CURE = "use a checkpoint with a Pooling, and then only Dense, LayerNorm and Normalize"


class Embedder(NamedTuple):
    """What makes an embedding of the encoder's hidden states."""

    pooler: Pooler
    size: int
    pools_prompt: bool = True

    def then(self, head: Head, size: int | None = None) -> "Embedder":
        return self._replace(pooler=self.pooler.then(head), size=size or self.size)


def read_embedder(
    checkpoint: Checkpoint, modules: Sequence[Module], width: int, output: str = _VECTOR
) -> Embedder:
    """`width` is the encoder's, and `output` the name of the value that the last module writes."""
    if not modules:
        raise BakeError(f"{MODULES} has no Pooling module: add one, with sentence-transformers")
    first, *later = [module for module in modules if module.kind != "Dropout"] or modules
    if first.kind != "Pooling":
        raise UnsupportedError(f"the module {first.kind} in {MODULES}", _CURE)
    return with_modules(_pooling(checkpoint, first, width), checkpoint, later, output)


def with_modules(
    embedder: Embedder, checkpoint: Checkpoint, modules: Sequence[Module], output: str = _VECTOR
) -> Embedder:
    """Add the modules that read a pooled vector. A `Dropout` does nothing outside of training."""
    modules = [module for module in modules if module.kind != "Dropout"]
    if output != _VECTOR and [module.kind for module in modules[-1:]] != ["Dense"]:
        raise BakeError(f"{MODULES} must end in a Dense module that writes {output}: add one")
    for module in modules:
        match module.kind:
            case "Dense":
                writes = output if module is modules[-1] else _VECTOR
                embedder = embedder.then(*_dense(checkpoint, module, embedder.size, writes))
            case "LayerNorm":
                embedder = embedder.then([_layer_norm(checkpoint, module, embedder.size)])
            case "Normalize":
                if checkpoint.fetched(f"{module.path}/config.json"):
                    module_config(checkpoint, module, ())
                embedder = embedder.then([Normalize()])
            case _:
                raise UnsupportedError(f"the module {module.kind} in {MODULES}", _CURE)
    return embedder


def _pooling(checkpoint: Checkpoint, module: Module, width: int) -> Embedder:
    config, file = module_config(checkpoint, module, (*_POOLING_KEYS, *_MODE_BY_OLD_KEY))
    switched_on = [mode for key, mode in _MODE_BY_OLD_KEY.items() if config.get(key)]
    modes = config.get("pooling_mode") or switched_on or "mean"
    modes = modes if isinstance(modes, list) else [modes]
    if unknown := [mode for mode in modes if mode not in get_args(PoolingMode)]:
        raise UnsupportedError(f"the pooling mode {unknown[0]} in {file}")
    return Embedder(Pooler(modes, []), width * len(modes), bool(config.get("include_prompt", True)))


def _dense(checkpoint: Checkpoint, module: Module, inputs: int, writes: str) -> tuple[Head, int]:
    config, file = module_config(checkpoint, module, _DENSE_KEYS, writes=writes)
    outputs = config.get("out_features")
    if config.get("in_features") != inputs or not isinstance(outputs, int):
        raise BakeError(f"{file} must have {inputs} in_features, and its out_features: correct it")
    weights = _weights(checkpoint, module)
    linear = weights.linear(f"{module.path}.linear", inputs, outputs, bias=config.get("bias", True))
    weights.check()
    activation = torch_activation(config.get("activation_function", "torch.nn.Tanh"), file)
    return [linear, activation], outputs


def _layer_norm(checkpoint: Checkpoint, module: Module, width: int) -> Norm:
    module_config(checkpoint, module, ["dimension"])
    weights = _weights(checkpoint, module)
    norm = weights.layer_norm(f"{module.path}.norm", width, epsilon=1e-5)
    weights.check()
    return norm


def _weights(checkpoint: Checkpoint, module: Module) -> Weights:
    weights = Weights(checkpoint.subfolder(module.path))
    weights.rename(lambda name: f"{module.path}.{name}")  # A weight is known by its name alone.
    return weights


def module_config(
    checkpoint: Checkpoint,
    module: Module,
    keys: Sequence[str],
    reads: str = _VECTOR,
    writes: str | None = None,
) -> tuple[dict[str, Any], str]:
    """Return a module's settings, which must be among `keys`, and the name of their file.

    A module may name the value that it reads, and the one that it writes, which is otherwise the
    same. Those must be `reads` and `writes`.
    """
    file = f"{module.path}/config.json"
    checkpoint.fetch([file])
    config = checkpoint.json(file)
    names = {"module_input_name": reads, "module_output_name": writes or reads}
    for key, expected in names.items():
        if (found := config.get(key) or reads) != expected:
            raise UnsupportedError(f"{key}={found} in {file}", f"it must be {expected}")
    refuse_other_keys(config, (*keys, *names), file)
    return config, file
