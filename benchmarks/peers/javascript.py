"""Makes the files that the JavaScript benchmarks run: bundles, and models for transformers.js.

For embedding, transformers.js gets the ONNX files that are published for it. For generation it
gets the graph of onnxruntime-genai's model builder, whose attention is fused.
"""

import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx

import onnxbake
from benchmarks.data.workloads import SMOL, short_name
from benchmarks.harness.process import fill
from benchmarks.peers.genai import GenAI

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MODEL_BY_TASK = {"generate": SMOL, "embed": MINILM}

_PUBLISHED_MINILM = "Xenova/all-MiniLM-L6-v2"
_FILE_BY_PRECISION = {
    "fp32": "onnx/model.onnx",
    "int8": "onnx/model_quantized.onnx",
    "int4": "onnx/model_q4.onnx",
}
"""Where transformers.js looks for its `dtype` fp32, q8 and q4."""


def _bake(model: str, precision: str, folder: Path, portable: bool = False) -> None:
    """A page that streams needs the loop engine, so that is the one measured."""
    search = "loop" if model == SMOL else None
    target = folder / "bundle.onnx"
    onnxbake.bake(model, target, precision=precision, search=search, portable=portable)


def _export(model: str, precision: str, folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    source = _PUBLISHED_MINILM if model == MINILM else model
    names = ["config.json", "tokenizer.json", "tokenizer_config.json"]
    for name in names if model == MINILM else [*names, "generation_config.json"]:
        shutil.copyfile(hf_hub_download(source, name), folder / name)
    target = folder / _FILE_BY_PRECISION[precision]
    target.parent.mkdir()
    if model != MINILM:
        _build_decoder(model, precision, target)
    elif precision == "int4":
        _to_int4(onnx.load(hf_hub_download(source, _FILE_BY_PRECISION["fp32"])), target)
    else:
        shutil.copyfile(hf_hub_download(source, _FILE_BY_PRECISION[precision]), target)


def _build_decoder(model: str, precision: str, target: Path) -> None:
    """The builder's own int8 is on `MatMulNBits`, whereas q8 means dynamic quantization."""
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory() as scratch:
        GenAI().convert(model, "int4" if precision == "int4" else "fp32", Path(scratch))
        built = onnx.load(Path(scratch, "model.onnx"))
        settings = json.loads(Path(scratch, "genai_config.json").read_text())
    _declare_head_size(built, settings["model"]["decoder"]["head_size"])
    if precision == "int8":
        quantize_dynamic(built, target, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
    else:
        onnx.save(built, target)


def _declare_head_size(model: onnx.ModelProto, size: int) -> None:
    """The builder leaves it open, but transformers.js shapes the empty cache after the inputs."""
    for value in model.graph.input:
        if value.name.startswith("past_key_values"):
            value.type.tensor_type.shape.dim[-1].dim_value = size


def _to_int4(model: onnx.ModelProto, target: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


_CONVERTERS: dict[str, Callable[[str, str, Path], None]] = {
    "bundle": _bake,
    "portable": partial(_bake, portable=True),
    "transformers.js": _export,
}


def converted(kind: str, task: str, precision: str, store: Path) -> Path:
    """Returns the folder of a "bundle", a "portable" one or a model for "transformers.js"."""
    model = MODEL_BY_TASK[task]
    folder = store / f"{short_name(model)}-{precision}-js-{kind}"
    fill(folder, partial(_CONVERTERS[kind], model, precision))
    return folder
