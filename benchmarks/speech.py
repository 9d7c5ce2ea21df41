"""Time transcription at int8, samples to text, beside faster-whisper and whisper.cpp.

espeak-ng reads the texts aloud, unless --recording names a WAV file of English speech. The word
error rate of each library is against our bundle at fp32, which gives transformers' tokens.
"""

import argparse
import subprocess
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

import onnxbake
from benchmarks.data.prompts import ARTICLES
from benchmarks.data.workloads import short_name
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.process import in_new_process
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.resident import added_peak
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure, median_and_range
from benchmarks.peers.bundles import FILE_NAME
from benchmarks.peers.transcribers import SPEECH_PEERS, Samples
from onnxbake.speech.audio import read_audio

_MODELS = ["openai/whisper-tiny", "openai/whisper-base", "openai/whisper-small"]
_OURS = "whisper"
_RATE = 16000
_TABLES = ["speed", "errors", "memory"]
_MINUTES = (1, 60)
_PAUSE_SECONDS = 0.1
_SHORT_SECONDS, _SHORT_REPEATS = 30, 3
"""A short clip takes little time and varies most, so it is repeated this many times as often."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Comparison.add_arguments(parser, _MODELS, [_MODELS[0], _MODELS[2]])
    parser.add_argument("--seconds", type=int, nargs="+", default=[5, 180])
    parser.add_argument("--peers", nargs="+", choices=SPEECH_PEERS, default=list(SPEECH_PEERS))
    parser.add_argument("--only", choices=_TABLES, nargs="+", default=_TABLES)
    parser.add_argument("--recording", type=Path, help="a WAV file, whose start is used")
    parser.add_argument("--repeats", type=int, default=3)


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(options.threads))
    samples = _at_16_khz(options.recording or _read_aloud(max(options.seconds)))
    if len(samples) < max(options.seconds) * _RATE:
        raise SystemExit(f"the recording has only {len(samples) // _RATE} s: lower --seconds")
    clips = {seconds: samples[: seconds * _RATE] for seconds in options.seconds}
    with Comparison.from_options(options).keeping_peers() as comparison:
        if "speed" in options.only:
            _print_speed(comparison, options.peers, clips, options.repeats)
        if "errors" in options.only:
            _print_errors(comparison, options.peers, clips[max(clips)])
        if "memory" in options.only:
            _print_memory(comparison, clips[max(clips)])


def _read_aloud(seconds: int) -> bytes:
    words = " ".join(ARTICLES).split()[: seconds * 3 + 10]
    command = ["espeak-ng", "-v", "en-us", "-s", "150", "--stdout", " ".join(words)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def _at_16_khz(wav: Path | bytes) -> Samples:
    """The peers take no other rate, so all libraries get the same resampled mono samples."""
    from scipy.signal import resample_poly

    samples, form = read_audio(wav)
    mono = samples.reshape(-1, form["channels"]).mean(1)
    return np.asarray(resample_poly(mono, _RATE, form["sampling_rate"]), np.float32)


def _print_speed(
    comparison: Comparison, peers: list[str], clips: Mapping[int, Samples], repeats: int
) -> None:
    print("\nMilliseconds at int8:")
    print_head("Model", "Audio", *peers, "onnxbake", "Speedup")
    speedups = []
    for model in comparison.models:
        with comparison.open(model, "int8", *peers, _OURS) as backends:
            for backend in backends.values():
                backend.call(clips[min(clips)][: 2 * _RATE])  # A warm-up.
            for seconds, clip in clips.items():
                runs = {name: partial(backend.call, clip) for name, backend in backends.items()}
                count = repeats * _SHORT_REPEATS if seconds <= _SHORT_SECONDS else repeats
                times = measure(runs, count, _PAUSE_SECONDS)
                speedups.append(min(median(times[it]) for it in peers) / median(times[_OURS]))
                cells = map(median_and_range, times.values())
                print_row(short_name(model), f"{seconds} s", *cells, f"{speedups[-1]:.2f}")
    print(f"\nThe geometric mean of the speedups is {geometric_mean(speedups):.2f}.")


def _print_errors(comparison: Comparison, peers: list[str], clip: Samples) -> None:
    """The number of words shows whether a library saved time by leaving some out."""
    import jiwer
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    normalized = EnglishTextNormalizer({})
    print(f"\nWord error rate at int8 against fp32 (and words), on {len(clip) // _RATE} s:")
    print_head("Model", "Words at fp32", *peers, "onnxbake")
    for model in comparison.models:
        with comparison.open(model, "fp32", _OURS) as backends:
            reference = normalized(backends[_OURS].call(clip))
        with comparison.open(model, "int8", *peers, _OURS) as backends:
            texts = [normalized(backend.call(clip)) for backend in backends.values()]
        cells = (f"{jiwer.wer(reference, text):.1%} ({len(text.split())})" for text in texts)
        print_row(short_name(model), len(reference.split()), *cells)


def _print_memory(comparison: Comparison, clip: Samples) -> None:
    """Only the first model is measured, since an hour of speech takes a larger one long."""
    print("\nThe MB that a call adds at int8, beyond its samples:")
    print_head("Model", *(f"{minutes} min" for minutes in _MINUTES))
    model = comparison.models[0]
    with comparison.open(model, "int8", _OURS) as backends:
        path = backends[_OURS].folder / FILE_NAME
    added = (in_new_process(_added_megabytes, path, clip, minutes) for minutes in _MINUTES)
    print_row(short_name(model), *(f"{it:.0f}" for it in added))


def _added_megabytes(path: Path, clip: Samples, minutes: int) -> float:
    bundle, samples = onnxbake.Bundle(path), np.resize(clip, minutes * 60 * _RATE)
    return added_peak(partial(bundle.transcribe, samples))
