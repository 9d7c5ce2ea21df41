"""Building a bundle that scores texts against a query, as `CrossEncoder.predict` does."""

from collections.abc import Mapping
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.encode.library_files import (
    MODULES,
    SETTINGS,
    LibraryFiles,
    torch_activation,
)
from onnxbake.builders.tasks.encode.loading import EncoderBake
from onnxbake.builders.tasks.task import Task
from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.encoder import Activation
from onnxbake.graphs.tasks.encode.rerank import trace_reranking


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    files = LibraryFiles(checkpoint, "CrossEncoder")
    if files.modules:
        raise UnsupportedError(f"the module {files.modules[0].kind} in {MODULES}")
    if files.prompts.get(files.settings.get("default_prompt_name", "")):
        raise UnsupportedError(f"a reranker's default_prompt_name in {SETTINGS}")
    bake = EncoderBake(checkpoint, options, task, "ForSequenceClassification")
    if len(bake.labels) != 1:
        problem = f"{checkpoint.name} has {len(bake.labels)} labels, and a reranker has one"
        raise BakeError(f"{problem}: bake it with --task text-classification, which takes pairs")
    activation = _activation(files.settings, bake.config)
    pooler = bake.sequence_head().then([activation])
    files.configure(bake.source)
    reader = bake.reader({"max_input_length": bake.max_length(files.max_seq_length)})
    trace_reranking(reader, pooler)
    return bake.metadata(reader) | {"activation": activation.name}


def _activation(settings: Mapping[str, Any], config: Mapping[str, Any]) -> Activation:
    """Three versions of the library have saved it in three places. The newest comes first."""
    nested = config.get("sentence_transformers")
    places = [
        (settings.get("activation_fn"), SETTINGS),
        (isinstance(nested, dict) and nested.get("activation_fn"), "config.json"),
        (config.get("sbert_ce_default_activation_function"), "config.json"),
    ]
    return next((torch_activation(*place) for place in places if place[0]), Activation("sigmoid"))
