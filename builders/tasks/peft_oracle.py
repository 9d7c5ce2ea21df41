"""A fine-tuned model as peft runs it, for `verify` to compare a bundle with.

peft reads the adapter's files itself. onnxbake supplies only what a user has to supply too: the
model's class, its labels and the size of its vocabulary.
"""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

from onnxbake.builders.checkpoint.adapters.fine_tune import FineTune
from onnxbake.builders.checkpoint.adapters.model_config import vocabulary_size, with_vocabulary
from onnxbake.builders.checkpoint.config import architectures
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.newer_config import load_config
from onnxbake.builders.checkpoint.weight_files import weight_files
from onnxbake.errors import OnnxbakeError, one_line

_GENERATION_CONFIG = "generation_config.json"


def tuned_by_peft(checkpoint: FineTune, kind: str | None) -> Any:
    """The model at fp32. `kind` names its class, and the default is the one that generates text.

    That one keeps peft's layers, as in training, since merging is wrong for a tied head. The others
    have no such head, and are merged so that they can be saved for sentence-transformers.
    """
    try:
        import peft
    except ImportError:
        cause = f"{checkpoint.adapter.name} is an adapter, which only peft can apply"
        raise OnnxbakeError(f"{cause}: run `pip install peft`") from None
    generates, is_bare = kind is None, kind == "AutoModel"
    if is_bare:  # The adapter may have been trained with a head, which its names then show.
        kind = next(iter(architectures(checkpoint.json("config.json"))), kind)
    try:
        with warnings.catch_warnings(action="ignore"):
            model = _base_model(checkpoint, kind)
            trained = _trained_part(model, checkpoint)
            folder = str(checkpoint.adapter.folder)
            config = peft.PeftConfig.from_pretrained(folder)
            if model.config.is_encoder_decoder:
                _name_tied_targets(config, checkpoint)
            tuned = peft.PeftModel.from_pretrained(
                trained, folder, config=config, torch_device="cpu"
            )
            if is_bare:
                _drop_head(model)
            if not generates:
                tuned.merge_and_unload()
    except OnnxbakeError:
        raise
    except Exception as error:  # peft and the libraries under it raise many kinds.
        problem = f"peft cannot apply {checkpoint.adapter.name} to {checkpoint.base.name}"
        cure = "name the bundle's sources with --model and --adapter"
        raise OnnxbakeError(f"{problem} ({one_line(error)[:300]}): {cure}") from error
    return (model.base_model if is_bare else model).eval()


def _name_tied_targets(config: Any, checkpoint: FineTune) -> None:
    """peft saves only one of an encoder-decoder's tied targets, and would load no other's LoRA."""
    if checkpoint.settings.is_on("ensure_weight_tying"):
        config.target_modules = {change.module for change in checkpoint.changes if change.lora}
        config.ensure_weight_tying = False


def _drop_head(model: Any) -> None:
    """Merging a LoRA on a tied head would change the embeddings too."""
    if model.base_model is not model:
        for name in [name for name, part in model.named_children() if part is not model.base_model]:
            delattr(model, name)


def _base_model(checkpoint: FineTune, kind: str | None) -> Any:
    """Load the base from a folder of links, as transformers would apply an adapter beside it."""
    import torch
    import transformers

    base, tuned = checkpoint.base, checkpoint.json("config.json")
    size = vocabulary_size(base.json("config.json"))
    files = [*weight_files(base), *(path.name for path in base.folder.glob("*.index.json"))]
    if checkpoint.fetched(_GENERATION_CONFIG):
        files.append(_GENERATION_CONFIG)
    with tempfile.TemporaryDirectory(prefix="onnxbake-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).symlink_to(checkpoint.path(file))
        (folder / "config.json").write_text(json.dumps(with_vocabulary(tuned, size)))
        config = load_config(Checkpoint(base.name, folder, None))
        model = getattr(
            transformers, kind or _generating_class(config, checkpoint)
        ).from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,  # The base may have a head with other labels.
            attn_implementation="eager",  # The others leave out some models' soft caps.
        )
    if vocabulary_size(tuned) != size:
        model.resize_token_embeddings(vocabulary_size(tuned), mean_resizing=False)
    return model


def _generating_class(config: Any, checkpoint: FineTune) -> str:
    if config.is_encoder_decoder:
        return "AutoModelForSeq2SeqLM"
    is_multimodal = any("language_model." in change.name for change in checkpoint.changes)
    return "AutoModelForImageTextToText" if is_multimodal else "AutoModelForCausalLM"


def _trained_part(model: Any, checkpoint: FineTune) -> Any:
    """The model, or the one without the head if the adapter has its names."""
    inner = dict(model.base_model.named_modules())
    is_bare = any(change.module in inner for change in checkpoint.changes if change.lora)
    return model.base_model if is_bare else model
