"""Choosing the onnxruntime-extensions operator that fits a tokenizer."""

from functools import partial
from pathlib import Path

from onnxbake.builders.tokenizers.marian import read_sentencepiece
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.tokenizer import extensions
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer
from onnxbake.graphs.tokenizer.description import steps


def on_extensions(source: SourceTokenizer, graph: GraphTokenizer) -> extensions.ExtensionsTokenizer:
    description = graph.description
    is_byte_level = any(step["type"] == "ByteLevel" for step in steps(description["pre_tokenizer"]))
    if description["model"]["type"] == "BPE" and is_byte_level:
        return extensions.ExtensionsTokenizer(
            graph, partial(extensions.byte_level_bpe, description=description)
        )

    folder = Path(source.reference.name_or_path)
    files = [*folder.glob("source.spm"), *sorted(folder.glob("*.model"))]
    if not files:
        raise BakeError(
            "--tokenizer extensions needs byte-level BPE or a SentencePiece file, and this"
            " checkpoint has neither: use --tokenizer graph"
        )
    model = files[0].read_bytes()
    pieces = [piece.piece for piece in read_sentencepiece(model).pieces]
    ids = source.reference.convert_tokens_to_ids(pieces)
    return extensions.ExtensionsTokenizer(
        graph, partial(extensions.sentencepiece, model=model, ids=ids)
    )
