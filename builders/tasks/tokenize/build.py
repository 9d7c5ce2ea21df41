"""Building a bundle that only tokenizes."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tokenizers.baked import baked_tokenizer
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.graphs.limits import TOKENIZE_BYTES
from onnxbake.graphs.tasks.tokenize import trace_tokenizing


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    source = SourceTokenizer.load(checkpoint, options.source_lang)
    options.report("Compiling and checking the tokenizer")
    tokenizer = baked_tokenizer(source, options, decodes=False)

    options.report("Building the graph")
    trace_tokenizing(tokenizer, options.text_io)
    return {
        "engine": None,
        "precision": None,
        "defaults": {},
        "limits": {"rows_text_bytes": TOKENIZE_BYTES},
    }
