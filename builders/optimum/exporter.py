"""Runs Optimum's ONNX exporter on a checkpoint whose architecture has no family in onnxbake."""

import gc
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from onnxbake.builders.checkpoint.config import name_architecture
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.newer_config import is_saved_by_newer, load_config
from onnxbake.builders.checkpoint.stored import Stored
from onnxbake.builders.checkpoint.weight_files import open_weights
from onnxbake.builders.checkpoint.weights import finite
from onnxbake.builders.optimum.architectures import is_exportable
from onnxbake.builders.optimum.variants import variants
from onnxbake.errors import BakeError, one_line

_INSTALL = 'pip install "optimum-onnx>=0.1" "torch>=2.6"'
_DOWNGRADE = ", best in a new environment, as it needs transformers 4.57"


def refuse_unexportable(config: Mapping[str, Any], cure: str) -> None:
    """Refuse a model that Optimum would fail on, before anybody is told to install it.

    An installed Optimum may be a later one, and so gets to try.
    """
    if not is_exportable(config) and find_spec("optimum") is None:
        cause = "onnxbake has no family for it, and Optimum no export"
        raise BakeError(f"{name_architecture(config)} is not supported, as {cause}: {cure}")


def export(checkpoint: Checkpoint, architecture: str) -> Checkpoint:
    """Export the model, and return a temporary folder that lasts until `checkpoint` is closed."""
    try:
        from optimum.exporters.onnx import onnx_export_from_model
    except ImportError as error:
        problem = (
            f"{architecture} is baked through Optimum, which is missing ({one_line(error)[:60]})"
        )
        existing = ", ".join(variants(checkpoint.onnx_files()))
        other = f", or bake one of its own exports with --variant ({existing})" if existing else ""
        raise BakeError(f"{problem}: run `{_INSTALL}`{_DOWNGRADE}{other}") from error
    # This downloads the weights, and refuses damaged files and pickled code before torch sees them.
    stored = open_weights(whole := checkpoint.for_transformers())
    folder = checkpoint.temporary_folder()
    try:
        with warnings.catch_warnings(action="ignore"):
            model = _load(whole, stored)
            task = "text2text-generation" if model.config.is_encoder_decoder else "text-generation"
            onnx_export_from_model(
                model, folder, task=f"{task}-with-past", no_post_process=True, do_validation=False
            )
    except BakeError:
        raise
    except Exception as error:  # Tracing a model can raise anything.
        raise BakeError(
            f"Optimum cannot export {architecture} ({one_line(error)[:160]}): use a checkpoint of"
            " another architecture"
        ) from error
    del model
    gc.collect()  # A bake turns automatic garbage collection off, so free the model now.
    return Checkpoint(f"Optimum's export of {checkpoint.name}", Path(folder), None)


def _load(checkpoint: Checkpoint, stored: Mapping[str, Stored]) -> Any:
    """Load the PyTorch model, and refuse it unless its weights are those that were `stored`."""
    import torch
    import transformers

    config = load_config(checkpoint)
    auto_class = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    model, report = getattr(transformers, auto_class).from_pretrained(
        checkpoint.folder,
        config=config,
        dtype=torch.float32,
        trust_remote_code=False,
        weights_only=True,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):  # transformers filled these with random values.
        problem = f"the weights of {checkpoint.name} lack {missing[0]} ({len(missing)} in all)"
        raise BakeError(f"{problem}: use the config and the weights of one checkpoint")
    unexpected = sorted(report["unexpected_keys"])
    if unexpected and is_saved_by_newer(checkpoint.json("config.json")):
        problem = f"transformers {transformers.__version__} would leave out {unexpected[0]}"
        raise BakeError(f"{problem}: save the model with that version")
    for name, tensor in model.named_parameters(remove_duplicate=False):
        values = finite(tensor.detach().float().numpy(), name)
        if name in stored and not np.array_equal(values, stored[name].read()):
            problem = f"transformers {transformers.__version__} does not load {name} as it is saved"
            raise BakeError(f"{problem}: check tie_word_embeddings in config.json")
    model.config.use_cache = True
    return model
