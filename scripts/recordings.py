"""What `run` does with a bundle that transcribes. Its arguments are then WAV files."""

import argparse
import os
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from onnxbake.bundle import Bundle
from onnxbake.calling.cancellation import Cancellation
from onnxbake.errors import BundleError, InputError, TruncationWarning
from onnxbake.scripts import results, rows, transcripts
from onnxbake.scripts.interruptible import run_interruptibly
from onnxbake.scripts.records.output import Output, OutputFile
from onnxbake.scripts.reporting import progress_bar, report
from onnxbake.scripts.streaming import can_stream
from onnxbake.scripts.transcripts import SUBTITLES, TranscriptWriter
from onnxbake.speech.audio import Audio, open_wav
from onnxbake.speech.transcript import Transcript

_STANDARD_INPUT = "-"
_TABLE_FLAGS = ("output_field", "raw_cells", "batch_size")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subtitles_help = "write a recording's segments with their times (default: by the name after -o)"
    parser.add_argument("--subtitles", type=str.lower, choices=SUBTITLES, help=subtitles_help)


def paths(options: argparse.Namespace) -> list[str]:
    """Returns the recordings that a command names, with or without `-i`."""
    rows.refuse_flags_for_texts(options, *_TABLE_FLAGS)
    return [*options.texts, *options.input]


def run(options: argparse.Namespace, bundle: Bundle, given: Mapping[str, Any]) -> int:
    """Returns the exit status. A recording that fails is reported, and the others still run."""
    names = paths(options)
    if _STANDARD_INPUT in names and os.isatty(0):
        raise InputError("this bundle transcribes speech: name a WAV file")
    if options.stream and not can_stream(bundle):
        raise BundleError("this bundle cannot stream: bake it with --with stream, or drop --stream")
    kind = _writer_kind(options, len(names))
    if kind in SUBTITLES.values() and not bundle.metadata["defaults"]["timestamps"]:
        if "timestamps" not in bundle.parameters:
            raise BundleError("subtitles need timestamps: bake with --expose timestamps")
        given = {"timestamps": 1, **given}
    bundle.transcribe([], **given)  # This checks the parameters once, so that not every file fails.
    statuses = {name: _status(name) for name in names}
    lengths, failures = [_seconds(name) for name in names], 0

    with results.opened(options, statuses) as output, progress_bar(sum(lengths), "s") as move_to:
        writer, done = kind(output), 0.0
        for name, length in zip(names, lengths, strict=True):
            audio = os.fdopen(0, "rb", closefd=False) if name == _STANDARD_INPUT else name
            reached = partial(lambda start, seconds: move_to(start + seconds), done)
            outcome: Transcript | str
            try:
                with warnings.catch_warnings(action="ignore", category=TruncationWarning):
                    outcome = run_interruptibly(
                        partial(_transcribe, bundle, audio, given, writer, reached)
                    )
            except InputError as error:
                outcome, failures = str(error), failures + 1
            _report(name, outcome)
            writer.end(name, outcome)
            move_to(done := done + length)
        if failures == len(names):
            _keep_old_file(output, options.output)
    return int(failures > 0)


def _writer_kind(options: argparse.Namespace, recordings: int) -> type[TranscriptWriter]:
    suffix = Path(options.output).suffix.lower().removeprefix(".")
    by_name = rows.format_by_name(options.output) or (suffix if suffix in SUBTITLES else None)
    if by_name in ("csv", "tsv") or results.is_npy(options):
        raise InputError(
            "a transcript is written as text, JSON, SRT or VTT: give -o another suffix"
        )
    is_json = options.json or by_name in ("json", "jsonl")
    subtitles = {it for it in (options.subtitles, by_name) if it in SUBTITLES}
    if len(subtitles) + is_json > 1:
        raise InputError("--json, --subtitles and the name after -o disagree: ask for one format")
    if subtitles and recordings > 1:
        raise InputError("subtitles are for one recording: run the command once for each file")
    if subtitles:
        return SUBTITLES[subtitles.pop()]
    if is_json and options.stream:
        raise InputError("--stream prints plain text, and cannot write JSON: drop it")
    if is_json:
        return transcripts.JsonArrayWriter if by_name == "json" else transcripts.JsonLinesWriter
    return transcripts.SegmentWriter if options.stream else transcripts.TextWriter


def _status(name: str) -> os.stat_result:
    """A missing file stops the command before any other is run."""
    try:
        return os.fstat(0) if name == _STANDARD_INPUT else Path(name).stat()
    except OSError as error:
        cure = "this bundle transcribes speech, so give the path of a WAV file"
        raise InputError(f"cannot read {name} ({error.strerror}): {cure}") from error


def _seconds(name: str) -> float:
    """The length by the file's header. It is 0 for a pipe, and for a file that will be refused."""
    if name == _STANDARD_INPUT or not Path(name).is_file():
        return 0
    try:
        wav = open_wav(Path(name))
    except InputError:
        return 0
    return wav.frames / wav.sampling_rate


def _transcribe(
    bundle: Bundle,
    audio: Audio,
    given: Mapping[str, Any],
    writer: TranscriptWriter,
    reached: Callable[[float], object],
    cancellation: Cancellation,
) -> Transcript:
    """Only a bundle that streams can tell how far it has come within a recording."""
    if not can_stream(bundle):
        transcript = bundle.transcribe(audio, cancellation=cancellation, **given)
        for segment in transcript.segments:
            writer.add_segment(segment)
        return transcript
    stream = bundle.transcribe_stream(audio, cancellation=cancellation, **given)
    for segment in stream:
        writer.add_segment(segment)
        reached(stream.position)
    return stream.result


def _report(name: str, outcome: Transcript | str) -> None:
    place = "standard input" if name == _STANDARD_INPUT else name
    if isinstance(outcome, str):
        report(f"error: {outcome}" if name in outcome else f"error: {place}: {outcome}")
    elif outcome.truncated:
        report(f"warning: {place}: a window's text was cut short at the limit of --max-new-tokens")


def _keep_old_file(output: Output, name: str) -> None:
    if isinstance(output, OutputFile):
        output.discard()
        state = "left as it was" if Path(name).exists() else "not written"
        raise InputError(f"no recording has a transcript, so {name} is {state}")
