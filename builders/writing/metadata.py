"""What a bundle says about itself."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.graphs import limits
from onnxbake.session import FORMAT

_LIBRARIES = ("onnxbake", "onnx", "onnxruntime", "onnxscript", "tokenizers", "transformers")
_TEXT_LIMITS = {"text_bytes": limits.TEXT_BYTES, "run_bytes": limits.RUN_BYTES, "rows": limits.ROWS}


def describe(
    checkpoint: Checkpoint, options: Options, task: str, of_task: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "model": checkpoint.name,
        "revision": checkpoint.revision,
        "task": task,
        "tokenizer": options.tokenizer,
        "source_lang": options.source_lang,
        "portable": options.portable,
        **of_task,
        "limits": _TEXT_LIMITS | of_task.get("limits", {}),
        "versions": {library: version(library) for library in _LIBRARIES},
    }
