"""Reads from a checkpoint's files what it was saved for, by which each task says if it fits."""

from onnxbake.builders.checkpoint.adapters.fine_tune import FineTune
from onnxbake.builders.checkpoint.config import architectures, read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.encode.library_files import library_class
from onnxbake.builders.tasks.task import Traits


def traits_of(checkpoint: Checkpoint) -> Traits:
    is_from_library = library_class(checkpoint) not in (None, "CrossEncoder")
    if is_from_library or (isinstance(checkpoint, FineTune) and checkpoint.extracts_features):
        return Traits((), is_embedder=True)  # It need not have a config.json.
    config = read_config(checkpoint)
    labels = config.get("id2label")
    label_count = len(labels) if isinstance(labels, dict) else config.get("num_labels", 2)
    return Traits(architectures(config), label_count)
