"""Reads from a checkpoint's files what it was saved for, by which each task says if it fits."""

from onnxbake.builders.checkpoint.adapters.fine_tune import FineTune
from onnxbake.builders.checkpoint.config import architectures, read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.families.encoders import BARE_ENCODERS
from onnxbake.builders.tasks.encode.library_files import (
    LibraryFiles,
    library_class,
    refuse_other_classes,
)
from onnxbake.builders.tasks.task import Traits
from onnxbake.errors import BakeError

_CLASSIFIER_FILES = {
    "SetFit": ("config_setfit.json", "model_head.pkl"),
    "Model2Vec": ("head.safetensors", "pipeline.skops"),
}
"""These libraries save a classifier as an embedder, with its head in a file beside that."""


def traits_of(checkpoint: Checkpoint) -> Traits:
    """A checkpoint that was saved for a task which onnxbake lacks is refused under that name."""
    refuse_other_classes(checkpoint)
    saved_as = library_class(checkpoint)
    for library, files in _CLASSIFIER_FILES.items():
        if saved_as and any(file in checkpoint.files() for file in files):
            problem = f"{checkpoint.name} is a {library} classifier, whose head is not supported"
            raise BakeError(f"{problem}: to have the embeddings under it, bake with --task embed")
    extracts_features = isinstance(checkpoint, FineTune) and checkpoint.extracts_features
    if saved_as == "SentenceTransformer" or extracts_features:
        return Traits((), is_embedder=True)  # It need not have a config.json.
    is_cross_encoder = saved_as == "CrossEncoder"
    config = read_config(
        LibraryFiles(checkpoint, "CrossEncoder").model if is_cross_encoder else checkpoint
    )
    names = architectures(config)
    if is_cross_encoder and not Traits(names).has_class("ForSequenceClassification"):
        return Traits((), is_reranker=True)
    if BARE_ENCODERS.intersection(names):
        return Traits((), is_embedder=True)
    labels = config.get("id2label")
    label_count = len(labels) if isinstance(labels, dict) else config.get("num_labels", 2)
    return Traits(names, label_count)
