"""The backends that turn samples at 16 kHz into text.

All have the same settings: English, greedy search, no second try at a higher temperature, and no
earlier text in the prompt. Only a recording of over 30 seconds has timestamps.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

import onnxbake
from benchmarks.peers.backend import Backend
from benchmarks.peers.bundles import FILE_NAME, BundleBackend
from benchmarks.peers.ggml_whisper import write_ggml

Samples: TypeAlias = npt.NDArray[np.float32]
Transcribe: TypeAlias = Callable[[Samples], str]

_WINDOW = 30 * 16000


class BakedWhisper(BundleBackend):
    def loader(self, threads: int) -> Callable[[Path], Transcribe]:  # type: ignore[override]
        def load(folder: Path) -> Transcribe:
            bundle = onnxbake.Bundle(folder / FILE_NAME, threads=threads)
            return lambda samples: bundle.transcribe(samples, language="en").text

        return load


class _Int8Peer:
    def supports(self, has_encoder: bool, precision: str) -> bool:
        return precision == "int8"


class FasterWhisper(_Int8Peer):
    def convert(self, model: str, precision: str, folder: Path) -> None:
        from ctranslate2.converters import TransformersConverter

        files = ["tokenizer.json", "preprocessor_config.json"]
        TransformersConverter(model, copy_files=files).convert(
            folder, quantization="int8", force=True
        )

    def loader(self, threads: int) -> Callable[[Path], Transcribe]:
        # CTranslate2's converters would import these, which would inflate its peak memory.
        sys.modules.update(dict.fromkeys(["torch", "transformers"]))  # type: ignore[arg-type]
        from faster_whisper import WhisperModel

        def load(folder: Path) -> Transcribe:
            model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=threads)

            def transcribe(samples: Samples) -> str:
                segments, _ = model.transcribe(
                    samples,
                    language="en",
                    beam_size=1,
                    temperature=0,
                    condition_on_previous_text=False,
                    without_timestamps=len(samples) <= _WINDOW,
                )
                return "".join(segment.text for segment in segments)

            return transcribe

        return load


class WhisperCpp(_Int8Peer):
    """whisper.cpp at q8_0. `make benchmark` compiles it for the machine, from pywhispercpp."""

    def __init__(self, *, flash_attention: bool) -> None:
        self._context = {"flash_attn": flash_attention}

    def convert(self, model: str, precision: str, folder: Path) -> None:
        write_ggml(model, folder / "model.bin")

    def loader(self, threads: int) -> Callable[[Path], Transcribe]:
        from pywhispercpp.model import Model

        def load(folder: Path) -> Transcribe:
            model = Model(
                str(folder / "model.bin"),
                redirect_whispercpp_logs_to=None,
                context_params=self._context,
                n_threads=threads,
                language="en",
                greedy={"best_of": 1},
                temperature_inc=0,
                n_max_text_ctx=0,
                suppress_nst=True,
                print_progress=False,
            )

            def transcribe(samples: Samples) -> str:
                segments = model.transcribe(samples, no_timestamps=len(samples) <= _WINDOW)
                return " ".join(segment.text for segment in segments)

            return transcribe

        return load


SPEECH_PEERS: dict[str, Backend] = {
    "faster-whisper": FasterWhisper(),
    "whisper.cpp": WhisperCpp(flash_attention=True),
    "whisper.cpp-no-flash": WhisperCpp(flash_attention=False),
}
