"""Having Optimum export a checkpoint whose architecture has no family of ours."""

import gc
import warnings
from pathlib import Path
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.optimum.variants import variants
from onnxbake.builders.weight_files import open_weights
from onnxbake.errors import BakeError, one_line

_INSTALL = 'pip install "optimum-onnx>=0.1" "torch>=2.6"'


def export(checkpoint: Checkpoint, architecture: str) -> Checkpoint:
    """A folder with the ONNX files, which lasts until `checkpoint` is closed."""
    try:
        from optimum.exporters.onnx import onnx_export_from_model
    except ImportError as error:
        problem = (
            f"{architecture} is baked through Optimum, which is missing ({one_line(error)[:60]})"
        )
        ready = ", ".join(variants(checkpoint.onnx_files()))
        other = f", or bake one of its own exports with --variant ({ready})" if ready else ""
        raise BakeError(f"{problem}: run `{_INSTALL}`{other}") from error
    open_weights(checkpoint)  # Fetches them, and refuses damaged files and pickled code.
    folder = checkpoint.temporary_folder()
    try:
        with warnings.catch_warnings(action="ignore"):
            model = _load(checkpoint)
            task = "text2text-generation" if model.config.is_encoder_decoder else "text-generation"
            onnx_export_from_model(
                model, folder, task=f"{task}-with-past", no_post_process=True, do_validation=False
            )
    except BakeError:
        raise
    except Exception as error:  # Tracing a model can raise anything.
        raise BakeError(
            f"Optimum cannot export {architecture} ({one_line(error)[:160]}): use a checkpoint of"
            " another architecture, or bake an export that was made elsewhere"
        ) from error
    del model
    gc.collect()  # A bake runs with the collector off.
    return Checkpoint(f"Optimum's export of {checkpoint.name}", Path(folder), None)


def _load(checkpoint: Checkpoint) -> Any:
    import torch
    import transformers

    config = transformers.AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    model, report = getattr(transformers, kind).from_pretrained(
        checkpoint.folder,
        dtype=torch.float32,
        trust_remote_code=False,
        weights_only=True,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):  # transformers has made them up.
        problem = f"the weights of {checkpoint.name} lack {missing[0]} ({len(missing)} in all)"
        raise BakeError(f"{problem}: use the config and the weights of one checkpoint")
    model.config.use_cache = True
    return model
