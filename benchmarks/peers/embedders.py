"""The backends that embed texts: our bundles, sentence-transformers, fastembed and a plain export.

Each reads up to 512 tokens of a text, and otherwise has its library's default settings.
"""

import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import onnxruntime

import onnxbake
from benchmarks.peers.backend import Backend

Vectors: TypeAlias = npt.NDArray[np.float32]
_Encode: TypeAlias = Callable[[list[str]], Any]
_Embed: TypeAlias = Callable[[Sequence[list[str]]], Vectors]
"""A loaded model. It makes one call for each list of texts, and returns all their vectors."""

_MAX_LENGTH = 512
BUNDLE_FILE = "bundle.onnx"
ONNX_FILE = "onnx/model_measured.onnx"
_ONNX_BACKEND_PACKAGES = Path(sys.prefix, "onnx-backend")
"""The Makefile installs an older transformers here, with the Optimum that needs it."""


def _call_by_call(encode: _Encode) -> _Embed:
    return lambda calls: np.concatenate([encode(texts) for texts in calls])


class _Bundle:
    def supports(self, has_encoder: bool, precision: str) -> bool:
        return True

    def convert(self, model: str, precision: str, folder: Path) -> None:
        defaults = {"max_input_length": _MAX_LENGTH}
        onnxbake.bake(model, folder / BUNDLE_FILE, precision=precision, defaults=defaults)

    def loader(self, threads: int) -> Callable[[Path], _Embed]:
        warnings.simplefilter("ignore", onnxbake.TruncationWarning)
        return lambda folder: _call_by_call(
            onnxbake.Bundle(folder / BUNDLE_FILE, threads=threads).embed
        )


class _Torch:
    """sentence-transformers as it is installed. It has no int8 on this backend."""

    def supports(self, has_encoder: bool, precision: str) -> bool:
        return precision == "fp32"

    def convert(self, model: str, precision: str, folder: Path) -> None:
        _library_model(model).save(str(folder))

    def loader(self, threads: int) -> Callable[[Path], _Embed]:
        import torch

        torch.set_num_threads(threads)
        return lambda folder: _call_by_call(_library_model(str(folder)).encode)


class _OnnxBackend:
    """sentence-transformers on ONNX Runtime, optimized or quantized as its manual advises."""

    def supports(self, has_encoder: bool, precision: str) -> bool:
        return precision in ("fp32", "int8")

    def convert(self, model: str, precision: str, folder: Path) -> None:
        _use_onnx_backend()
        import sentence_transformers as library

        exported = _library_model(model, backend="onnx", model_kwargs={"export": True})
        exported.save(str(folder))
        export, level = {
            "fp32": (library.export_optimized_onnx_model, "O3"),
            "int8": (library.export_dynamic_quantized_onnx_model, "avx512_vnni"),
        }[precision]
        export(exported, level, str(folder), file_suffix="measured")

    def loader(self, threads: int) -> Callable[[Path], _Embed]:
        _use_onnx_backend()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        chosen = {"file_name": ONNX_FILE, "provider": "CPUExecutionProvider"}
        settings = {"backend": "onnx", "model_kwargs": chosen | {"session_options": options}}
        return lambda folder: _call_by_call(_library_model(str(folder), **settings).encode)


class _FastEmbed(_OnnxBackend):
    """fastembed, on the same ONNX files as the backend above."""

    def loader(self, threads: int) -> Callable[[Path], _Embed]:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        def load(folder: Path) -> _Embed:
            name, source = folder.name, ModelSource(hf=folder.name)
            TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, source, 384, ONNX_FILE)
            model = TextEmbedding(name, threads=threads, specific_model_path=str(folder))
            model.model.tokenizer.enable_truncation(_MAX_LENGTH)
            return _call_by_call(lambda texts: list(model.embed(texts)))

        return load


class _Plain(_OnnxBackend):
    """The least code that runs those files on one text: the native tokenizer and one session."""

    def loader(self, threads: int) -> Callable[[Path], _Embed]:
        from tokenizers import Tokenizer

        def load(folder: Path) -> _Embed:
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            tokenizer.no_padding()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            session = onnxruntime.InferenceSession(folder / ONNX_FILE, options)

            def encode(texts: list[str]) -> Any:
                (text,) = texts
                ids = np.array([tokenizer.encode(text).ids])
                mask, types = np.ones_like(ids), np.zeros_like(ids)
                feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
                total = session.run(None, feeds)[0].sum(1)
                return total / np.linalg.norm(total)

            return _call_by_call(encode)

        return load


def _library_model(model: str, **settings: Any) -> Any:
    from sentence_transformers import SentenceTransformer

    loaded = SentenceTransformer(model, device="cpu", **settings)
    loaded.max_seq_length = _MAX_LENGTH
    return loaded


def _use_onnx_backend() -> None:
    if not _ONNX_BACKEND_PACKAGES.is_dir():
        sys.exit(f"{_ONNX_BACKEND_PACKAGES} is missing: run make .venv/.onnx-backend")
    sys.path.insert(0, str(_ONNX_BACKEND_PACKAGES))


EMBEDDERS: dict[str, Backend] = {
    "st-torch": _Torch(),
    "st-onnx": _OnnxBackend(),
    "fastembed": _FastEmbed(),
    "plain": _Plain(),
    "onnxbake": _Bundle(),
}
