"""Turns the ONNX files of an export into a `Model` that a search can run."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import onnx_ir as ir

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.optimum.reader import read_graph
from onnxbake.builders.optimum.variants import Files
from onnxbake.errors import BakeError
from onnxbake.graphs.model import Model
from onnxbake.graphs.models.exported import rewrites
from onnxbake.graphs.models.exported.decoder import Export
from onnxbake.graphs.models.exported.decoder_only import Cached, Cacheless
from onnxbake.graphs.models.exported.encoder_decoder import EncoderDecoder
from onnxbake.graphs.models.exported.part import ExportError, Part
from onnxbake.graphs.models.exported.positions import add_position_ids

_POSITIONS = "max_position_embeddings"
_PRECISIONS = {"FLOAT": "fp32", "FLOAT16": "fp16", "UINT8": "int8", "UINT4": "int4"}
EXPORT_AGAIN = "export the model again with `optimum-cli export onnx`, for text generation"


def load_export(
    checkpoint: Checkpoint,
    files: Files,
    config: Mapping[str, Any],
    *,
    portable: bool,
    cure: str = EXPORT_AGAIN,
) -> tuple[Model, str]:
    """Return the model, and the name of its weights' precision, such as "fp32" or "int4".

    `cure` is what to do if the graphs are not those of a model that generates text.
    """

    def read_parts(file: str) -> list[Part]:
        """Return the graph in `file`, or for a merged decoder, its two branches.

        The branch for the first step comes before the one that takes a KV cache.
        """
        graph = read_graph(checkpoint, file, portable=portable)
        graphs = [graph]
        if any(value.name == rewrites.USE_CACHE_BRANCH for value in graph.inputs):
            graphs = [rewrites.branch(graph, cached=cached) for cached in (False, True)]
        if not files.encoder:
            for each in graphs:
                add_position_ids(each)
        return [Part(file, each) for each in graphs]

    encoder = read_parts(files.encoder)[0] if files.encoder else None
    decoders = [part for file in files.decoders for part in read_parts(file)]
    first, later = decoders[0], decoders[-1]
    try:
        vocab_size = _vocab_size(later, config)
        input_vocab_size = (encoder and _config_size(config, "vocab_size")) or vocab_size
        positions = _max_positions(config, has_encoder=encoder is not None)
        export = Export(encoder, first, later, vocab_size, input_vocab_size, positions)
        return _as_model(export), _precision(later.graph)
    except ExportError as error:
        raise BakeError(f"{error}: {cure}") from error


def _as_model(export: Export) -> Model:
    if export.encoder:
        return EncoderDecoder(export, export.encoder)
    return Cached(export) if export.later.pasts else Cacheless(export)


def _max_positions(config: Mapping[str, Any], has_encoder: bool) -> int | None:
    """Return the longest sequence that the export handles correctly, or `None` for no limit."""
    rope = config.get("rope_scaling") or config.get("rope_parameters")
    if isinstance(rope, dict) and {rope.get("rope_type"), rope.get("type")} & {"longrope", "su"}:
        # Past the original length, transformers switches to other RoPE frequencies. The traced
        # graph has only the first set.
        return _config_size({**rope, **config}, "original_max_position_embeddings", _POSITIONS)
    # T5's config has `n_positions` although T5 has no limit, so encoder-decoders ignore that key.
    return _config_size(
        config, _POSITIONS, *([] if has_encoder else ["n_positions", "max_seq_len"])
    )


def _config_size(config: Mapping[str, Any], *keys: str) -> int | None:
    """Return the value of the first of `keys` that config.json sets, or `None`."""
    for key in keys:
        if (value := config.get(key)) is not None:
            if not isinstance(value, int) or value < 2:
                raise BakeError(f"{key} in config.json must be a whole number above 1: correct it")
            return value
    return None


def _vocab_size(decoder: Part, config: Mapping[str, Any]) -> int:
    """Return the width of the logits, or the size in config.json if the graph has no fixed one."""
    decoder.expect(decoder.inputs, ["logits"])
    match list(decoder.values["logits"].shape or ()):
        case [_, _, int(size)]:
            return size
        case [_, _, _] | [] if stated := _config_size(config, "decoder_vocab_size", "vocab_size"):
            return stated
    raise ExportError(f"the logits of {decoder.name} are not [batch, length, vocabulary]")


def _precision(graph: ir.Graph) -> str:
    """Return the precision that most of the matrices have.

    They need not all agree: a quantized export often leaves its embedding unquantized.
    """
    counts: Counter[str] = Counter()
    for node in graph:
        for value in filter(None, node.inputs):
            if (tensor := value.const_value) is not None and len(tensor.shape) > 1:
                if node.op_type == "MatMulNBits":
                    counts[f"int{node.attributes.get_int('bits', 4)}"] += 1
                else:
                    counts[_PRECISIONS.get(tensor.dtype.name, tensor.dtype.name.lower())] += 1
    return max(counts, key=counts.__getitem__, default="fp32")
