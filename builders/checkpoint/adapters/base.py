"""Finding the base of an adapter, and saying what to do if it cannot be used."""

import re
from pathlib import Path

from onnxbake.builders.checkpoint.adapters.settings import ADAPTER_CONFIG, PeftSettings
from onnxbake.builders.checkpoint.folder import HUB_ID, Checkpoint
from onnxbake.builders.checkpoint.weight_files import lists_weights
from onnxbake.errors import BakeError

_CACHE_FOLDER = re.compile(r"models--([\w.-]+?)--([\w.-]+)[/\\]snapshots")
_QUANTIZED_ENDING = re.compile(r"(-unsloth)?-bnb-[48]bit$")


def base_of(adapter: Checkpoint, settings: PeftSettings) -> Checkpoint:
    """As in transformers, a local folder with a whole model is the base of the adapter in it.

    A repository on the hub is not, since the weights beside its adapter are often the merged ones.
    """
    if adapter.revision is None and is_whole_model(adapter):
        return adapter
    name = settings.values.get("base_model_name_or_path")
    if not name:
        raise BakeError(f"{ADAPTER_CONFIG} of {adapter.name} names no base: {_name_it(adapter)}")
    is_folder = _is_folder(name)
    if not is_folder and not HUB_ID.fullmatch(name):
        cached = _CACHE_FOLDER.search(name)
        cure = _name_it(adapter, "/".join(cached.groups()) if cached else "BASE")
        absent = "a folder that this machine does not have"
        if name.startswith("."):
            absent = "which leads to no folder from the current one"
        raise BakeError(f"the base of {adapter.name} is {name}, {absent}: {cure}")
    try:
        return Checkpoint.find(name, None if is_folder else settings.values.get("revision"))
    except BakeError as error:
        problem = f"the base that {ADAPTER_CONFIG} names cannot be read ({error})"
        raise BakeError(f"{problem}: if it is elsewhere, {_name_it(adapter)}") from error


def is_whole_model(checkpoint: Checkpoint) -> bool:
    return checkpoint.has("config.json") and lists_weights(checkpoint)


def refuse_unusable(base: Checkpoint, adapter: Checkpoint) -> None:
    """Refuse a base whose weights are not those that an adapter can be merged into."""
    if base.name != adapter.name and base.fetched(ADAPTER_CONFIG):
        problem = f"the base {base.name} has an adapter itself, and only one is merged"
        raise BakeError(f"{problem}: {_name_it(adapter)}, where BASE is a whole model with none")
    if base.name == adapter.name and not is_whole_model(base):
        problem = f"{adapter.name} is named as its own base, and holds no whole model"
        raise BakeError(f"{problem}: {_name_it(adapter)}")
    if base.json("config.json").get("quantization_config"):
        original = _QUANTIZED_ENDING.sub("", base.name)
        example = original if base.revision and original != base.name else "BASE"
        raise BakeError(
            f"the base {base.name} is quantized, and an adapter is merged into float weights: name"
            f" the original, as in {_command(adapter, example)}, and quantize with --precision"
        )


def _is_folder(name: str) -> bool:
    try:
        return Path(name).expanduser().is_dir()
    except (OSError, RuntimeError):  # A trainer's path may be in another user's home.
        return False


def _name_it(adapter: Checkpoint, base: str = "BASE") -> str:
    return f"name the base, as in {_command(adapter, base)}"


def _command(adapter: Checkpoint, base: str) -> str:
    return f"`onnxbake build {base} --adapter {adapter.name}`"
