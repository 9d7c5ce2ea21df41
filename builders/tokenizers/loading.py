"""Loads a checkpoint's tokenizer with transformers, and names the cause if that fails."""

import re
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tokenizers import files
from onnxbake.builders.tokenizers.declared import (
    CONFIG_FILES,
    class_named,
    declared_class,
    settings_in,
)
from onnxbake.builders.tokenizers.newer_files import needs_generic_class, renamed_arguments
from onnxbake.errors import BakeError, one_line, warn
from onnxbake.tensors import as_list

_FORMER_CLASSES = ("MT5Tokenizer", "MT5TokenizerFast", "LLaMATokenizer")
"""Names that earlier versions of transformers saved, for classes with no behaviour of their own."""

_CLASS_IN_MODULE = re.compile(r".+\.([^\W\d]\w*)")
"""An entry of `auto_map` that names code. Phi-4-mini has a hub id there instead, which does not."""


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    """transformers' tokenizer for the checkpoint. The checkpoint's own code is never run."""
    _refuse_own_code(checkpoint)
    name = declared_class(checkpoint)
    files.fetch_from_subfolders(checkpoint)
    files.require_a_vocabulary(checkpoint)
    has_class = name is not None or checkpoint.has("config.json")
    if not has_class and not checkpoint.has("tokenizer.json"):
        cure = 'add a tokenizer_config.json such as {"tokenizer_class": "BertTokenizer"}'
        raise BakeError(f"{checkpoint.name} does not say which tokenizer it has: {cure}")
    import transformers  # Slow to import, so cheap errors come first.

    if needs_generic_class(checkpoint):
        name, has_class = "PreTrainedTokenizer", False
    declared = class_named(name) if name else None
    # transformers 5 would go on without the class.
    if name and declared is None and name not in _FORMER_CLASSES:
        raise BakeError(
            f"transformers {transformers.__version__} has no tokenizer_class {name}: upgrade"
            " transformers, or, if tokenizer.json is the whole tokenizer, set tokenizer_class to"
            " PreTrainedTokenizerFast in tokenizer_config.json"
        )
    loader = transformers.AutoTokenizer if has_class else transformers.PreTrainedTokenizerFast
    try:
        options = _hub_id_arguments(checkpoint) | renamed_arguments(checkpoint)
        tokenizer = loader.from_pretrained(checkpoint.folder, trust_remote_code=False, **options)
    except Exception as error:  # transformers and the libraries under it raise many kinds.
        files.refuse_damaged(checkpoint)
        if declared is not None and not isinstance(error, ImportError):
            files.require_class_files(declared, checkpoint)
        raise _failure(checkpoint, name, error) from error
    if hasattr(tokenizer, "backend_tokenizer"):
        files.require_class_files(type(tokenizer), checkpoint)
        files.refuse_misread(tokenizer, checkpoint)
    return tokenizer


def _hub_id_arguments(checkpoint: Checkpoint) -> dict[str, Any]:
    """The arguments that tell `from_pretrained` the hub id of a checkpoint in a local folder.

    transformers 5 picks the tokenizer class of some models by their hub id, which it reads from the
    config. Loading by that id would do the same, but without a network it waits for each optional
    file.
    """
    from transformers import AutoConfig

    if checkpoint.revision is None or not checkpoint.has("config.json"):
        return {}
    try:
        config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    except ValueError:  # A tokenizer can be baked for a model that transformers does not know.
        return {}
    config.name_or_path = checkpoint.name
    return {"config": config}


def _refuse_own_code(checkpoint: Checkpoint) -> None:
    """Refuse a checkpoint that brings its own tokenizer code.

    transformers would silently use one of its own classes instead, which may tokenize differently.
    Code that is named after a class of transformers is taken for a copy of it, with a warning.
    """
    for file in CONFIG_FILES:
        auto_map = settings_in(checkpoint, file).get("auto_map")
        classes = auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map
        references = (_CLASS_IN_MODULE.fullmatch(str(each)) for each in as_list(classes or []))
        names = [reference[1] for reference in references if reference]
        if names and all(map(class_named, names)):
            cause = f"the auto_map in {file} names the checkpoint's own code, which is never run"
            warn(f"{cause}: transformers' own {names[0]} is baked")
        elif names:
            raise BakeError(
                f"the auto_map in {file} names the checkpoint's own tokenizer code ({classes}),"
                " which onnxbake never runs: if transformers' class tokenizes the same way, remove"
                " that entry from a copy of the checkpoint"
            )


def _failure(checkpoint: Checkpoint, name: str | None, error: Exception) -> BakeError:
    """The error for a failure that no missing or damaged file explains."""
    which = f"the tokenizer of {checkpoint.name}" + (f", a {name}" if name else "")
    cure = (
        "install the package that it needs"
        if isinstance(error, ImportError)
        else "AutoTokenizer.from_pretrained must be able to load it, so try that call alone"
    )
    cause = f"{type(error).__name__}: {one_line(error)}"
    return BakeError(f"transformers cannot load {which} ({cause}): {cure}")
