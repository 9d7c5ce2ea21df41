"""The metadata that a bundle carries, which wrappers and `onnxbake inspect` read."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.sources import describe_sources, recorded
from onnxbake.builders.options import Options
from onnxbake.graphs import limits
from onnxbake.opening.metadata import FORMAT

_LIBRARIES = ("onnxbake", "onnx", "onnxruntime", "onnxscript", "tokenizers", "transformers")
_TEXT_LIMITS = {"text_bytes": limits.TEXT_BYTES, "run_bytes": limits.RUN_BYTES, "rows": limits.ROWS}


def describe(
    checkpoint: Checkpoint, options: Options, task: str, task_metadata: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the metadata that every bundle has, merged with that of its task."""
    return {
        "format": FORMAT,
        **recorded(checkpoint),
        **describe_sources(checkpoint),
        "task": task,
        "features": options.feature_names,
        "tokenizer": options.tokenizer,
        "source_lang": options.source_lang,
        "portable": options.portable,
        **task_metadata,
        "limits": _TEXT_LIMITS | task_metadata["limits"],
        "versions": {library: version(library) for library in _LIBRARIES},
    }
