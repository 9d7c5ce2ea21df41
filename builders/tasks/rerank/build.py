"""Building a bundle that scores texts against a query, as `CrossEncoder.predict` does."""

from collections.abc import Mapping
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.encode.library_files import SETTINGS, LibraryFiles, torch_activation
from onnxbake.builders.tasks.encode.loading import EncoderBake
from onnxbake.builders.tasks.encode.prompts import Prompts
from onnxbake.builders.tasks.rerank.scorers import SCORERS
from onnxbake.builders.tasks.task import Task
from onnxbake.errors import warn
from onnxbake.graphs.description.encoder import Activation
from onnxbake.graphs.tasks.encode.prompts import Prefixes
from onnxbake.graphs.tasks.encode.rerank import trace_reranking

_ROLES = {"query": "query", "text": "document"}
"""The messages that a chat template gets."""


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    files = LibraryFiles(checkpoint, "CrossEncoder")
    class_ending, scorer = SCORERS[files.transformer_task]
    bake = EncoderBake(files.model, options, task, class_ending)
    activation = _activation(files.settings, bake.config)
    pooler = scorer(checkpoint, files, bake).then([activation])
    files.configure(bake.source)
    prompts = Prompts.read(files, options)
    framing = prompts.framing(files, bake.source, options, _ROLES)
    if class_ending == "ForCausalLM" and isinstance(framing, Prefixes):
        warn("no chat template is baked, so nothing tells the model where the query ends")
    length = bake.max_length(files.max_seq_length)
    reader = bake.reader({"max_input_length": length, "prompt": prompts.default})
    trace_reranking(reader, pooler, list(prompts.by_name), framing)
    metadata = bake.metadata(reader)
    metadata["options"] |= {"prompts": options.prompts, "chat": options.chat}
    return metadata | {"activation": activation.name, "prompts": prompts.by_name}


def _activation(settings: Mapping[str, Any], config: Mapping[str, Any]) -> Activation:
    """Three versions of the library have saved it in three places. The newest comes first."""
    nested = config.get("sentence_transformers")
    places = [
        (settings.get("activation_fn"), SETTINGS),
        (isinstance(nested, dict) and nested.get("activation_fn"), "config.json"),
        (config.get("sbert_ce_default_activation_function"), "config.json"),
    ]
    return next((torch_activation(*place) for place in places if place[0]), Activation("sigmoid"))
