"""Loading a checkpoint's generating model with transformers, for `verify`."""

from importlib.util import find_spec
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.newer_config import is_saved_by_newer, load_config
from onnxbake.builders.weight_files import weight_files
from onnxbake.errors import OnnxbakeError, one_line

_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


def load_pretrained(checkpoint: Checkpoint) -> tuple[Any, list[str]]:
    """The model at fp32, and any caveats about how it had to be loaded."""
    try:
        import torch
    except ImportError:
        raise OnnxbakeError('this needs torch: run `pip install "torch>=2.6"`') from None
    import transformers

    if not weight_files(checkpoint):
        cure = "name the checkpoint that it was exported from with --model"
        raise OnnxbakeError(f"{checkpoint.name} has no weights for transformers: {cure}")
    checkpoint.fetch(["generation_config.json"])
    if checkpoint.fetched("adapter_config.json"):
        if find_spec("peft") is None:
            cause = f"{checkpoint.name} has an adapter, which transformers applies only with peft"
            raise OnnxbakeError(f"{cause}: run `pip install peft`")
        checkpoint.fetch(_ADAPTER_WEIGHTS)

    caveats = []
    if is_saved_by_newer(checkpoint.json("config.json")):
        caveats.append(
            f"A later transformers than {transformers.__version__} saved this checkpoint, so"
            " onnxbake translated its config. For an independent check, verify with that version."
        )
    try:
        config = load_config(checkpoint)
        kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
        model = getattr(transformers, kind).from_pretrained(
            checkpoint.folder, config=config, dtype=torch.float32, trust_remote_code=False
        )
    except OnnxbakeError:
        raise
    except Exception as error:  # Loading a model can raise anything.
        cure = "name a checkpoint that it can load with --model"
        problem = f"transformers cannot load {checkpoint.name} ({one_line(error)})"
        raise OnnxbakeError(f"{problem}: {cure}") from error
    return model, caveats
