"""Choosing the onnxruntime-extensions operator that fits a tokenizer."""

from functools import partial

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.tokenizer import extensions
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer
from onnxbake.graphs.tokenizer.description import steps


def on_extensions(source: SourceTokenizer, graph: GraphTokenizer) -> extensions.ExtensionsTokenizer:
    """A tokenizer that encodes with the operator for byte-level BPE, or else for SentencePiece."""
    description = graph.description
    is_byte_level = any(step["type"] == "ByteLevel" for step in steps(description["pre_tokenizer"]))
    if description["model"].get("merges") and is_byte_level:
        return extensions.ExtensionsTokenizer(
            graph, partial(extensions.byte_level_bpe, description=description)
        )

    checkpoint = source.checkpoint.tokenizer_source
    folder = checkpoint.folder
    files = [*folder.glob("source.spm"), *sorted(folder.glob("*.model"))]
    if not files:
        raise BakeError(
            "--tokenizer extensions needs byte-level BPE or a SentencePiece file, and this"
            " checkpoint has neither: use --tokenizer graph"
        )
    model = checkpoint.path(files[0].name).read_bytes()
    pieces = [piece.piece for piece in ModelProto.FromString(model).pieces]
    ids = source.reference.convert_tokens_to_ids(pieces)
    return extensions.ExtensionsTokenizer(
        graph, partial(extensions.sentencepiece, model=model, ids=ids)
    )
