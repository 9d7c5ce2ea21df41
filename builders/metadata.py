"""What a bundle says about itself."""

from importlib.metadata import version
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.defaults import Defaults
from onnxbake.graphs import limits
from onnxbake.session import FORMAT

_LIBRARIES = ("onnxbake", "onnx", "onnxruntime", "onnxscript", "tokenizers", "transformers")


def describe(checkpoint: Checkpoint, defaults: Defaults, **choices: object) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "model": checkpoint.name,
        "revision": checkpoint.revision,
        **choices,
        "prefix": defaults.prefix,
        "defaults": {
            **defaults.parameters,
            "early_stopping": defaults.early_stopping,
            "decoder_start_token_id": defaults.start_token,
        },
        "limits": {
            "text_bytes": limits.TEXT_BYTES,
            "run_bytes": limits.RUN_BYTES,
            "rows": limits.ROWS,
            "input_tokens": limits.INPUT_TOKENS,
            "rows_input_tokens": limits.BATCH_TOKENS,
            "rows_beams_tokens": limits.WORK,
        },
        "versions": {library: version(library) for library in _LIBRARIES},
    }
