"""The graph of transcription: a `Loop` over the windows of a recording, and the outputs.

Each iteration hears one window, cuts its tokens into segments, and moves on to where those end. So
only the tokens grow with the length of the recording.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.audio.log_mel import HOP_LENGTH, LogMel
from onnxbake.graphs.audio.parameters import RATE
from onnxbake.graphs.audio.recording import Recording
from onnxbake.graphs.core.array import FLOAT, INT64, Array
from onnxbake.graphs.core.checks import after
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import concat, maximum, minimum, scalar, where
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.settings import resolve_settings
from onnxbake.graphs.tasks.generate.parameters import PARAMETERS as SEARCH_PARAMETERS
from onnxbake.graphs.tasks.transcribe.parameters import CHUNK_WINDOWS, PARAMETERS
from onnxbake.graphs.tasks.transcribe.prompt import Prompt
from onnxbake.graphs.tasks.transcribe.saved_place import Place, SavedPlace
from onnxbake.graphs.tasks.transcribe.segments import Segments, cut
from onnxbake.graphs.tasks.transcribe.silence import Window, Windows
from onnxbake.graphs.tasks.transcribe.window import Listener, Transcription
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import Io, text_output

_DONE, _LENGTH, _PAUSED = 0, 1, 3
"""The values of the output `finish_reason`, which are those of generation."""

_NEVER = 2**30


class _Progress(NamedTuple):
    """What the loop carries."""

    window: Window
    """The one to hear next."""

    segments: Segments
    language: Array
    heard_count: Array
    """How many windows have been heard."""

    has_lost_text: Array

    def flatten(self) -> list[Array]:
        return [*self.window, *self.segments, self.language, self.heard_count, self.has_lost_text]

    @staticmethod
    def unflatten(arrays: Sequence[Array]) -> "_Progress":
        seek, features, *segments, language, count, has_lost_text = arrays
        window = Window(seek, features)
        return _Progress(window, Segments(*segments), language, count, has_lost_text)


def trace(parts: Transcription, io: Io, exposed: Collection[str], streams: bool) -> None:
    """Add the task's inputs, nodes and outputs. Parameters not in `exposed` are frozen."""
    with scope("inputs"):
        doc = "The samples, from -1 to 1. Those of several channels take turns."
        audio = add_input("audio", FLOAT, ["samples"], doc)
        arguments = _add_arguments(parts, [*exposed, *[CHUNK_WINDOWS.name] * streams])
        may_have_beams = "num_beams" in exposed or parts.defaults["num_beams"] != 1
        settings = resolve_settings(arguments, parts.fixed, may_have_beams)
        rate, channels = arguments.single("sampling_rate"), arguments.single("channels")
        recording = Recording(audio, rate, channels)
        log_mel = LogMel(recording, parts.bins, parts.window_frames)
        # Only timestamps can tell where the next window is to start.
        timed = (arguments.single("timestamps") == 1) | (log_mel.frames > parts.window_frames)
        prompt = Prompt(parts.tokens, parts.language_names, arguments, timed)

    def start() -> Place:
        return Place(scalar(0), prompt.given_language, scalar(False), log_mel.peak())

    saved = SavedPlace(audio, concat([rate[None], channels[None]])) if streams else None
    place = saved.place_or(start) if saved else start()
    # A recording without speech runs no search, and its parameters are to be checked all the same.
    seek = after(place.seek, settings.sequences_per_text, settings.sampling, prompt.given_language)
    windows = Windows(
        log_mel,
        place.peak,
        parts.window_frames,
        parts.bins,
        recorded_frames=recording.length // HOP_LENGTH,
        threshold=arguments.single("silence_threshold"),
    )
    listener = Listener(parts, arguments, settings, prompt, timed)
    last = _hear_windows(listener, windows, place._replace(seek=seek))

    duration = recording.length.astype(FLOAT) / float(RATE)
    _add_text(parts, io, last.segments, duration)
    _add_status(io, last, prompt, last.window.seek < log_mel.frames, duration)
    if saved:
        saved.add_outputs(Place(last.window.seek, last.language, last.has_lost_text, place.peak))


def _add_arguments(parts: Transcription, exposed: Collection[str]) -> Arguments:
    """The search reads parameters that this task lacks, such as `stop`. Those are frozen."""
    others = {name: it for name, it in SEARCH_PARAMETERS.items() if name not in PARAMETERS}
    frozen = {name: it.default for name, it in others.items() if it.default is not None}
    defaults = {**frozen, "eos_token_id": [parts.tokens.end], **parts.defaults}
    parameters = {**PARAMETERS, **others, CHUNK_WINDOWS.name: CHUNK_WINDOWS}
    return Arguments(parameters, exposed, defaults, parts.model.vocab_size, rows=scalar(1))


def _hear_windows(listener: Listener, windows: Windows, place: Place) -> _Progress:
    """Go on from `place`, to the end of the recording or until a stream is to pause."""
    frames, first_timestamp = windows.log_mel.frames, listener.parts.tokens.first_timestamp
    most_windows = listener.arguments.single(CHUNK_WINDOWS.name, _NEVER)

    def continues(*carried: Array) -> Array:
        progress = _Progress.unflatten(carried)
        return (progress.window.seek < frames) & (progress.heard_count < most_windows)

    def iteration(*carried: Array) -> list[Array]:
        window, segments, language, count, has_lost_text = _Progress.unflatten(carried)
        heard = listener.hear(window, language)
        present = minimum(frames - window.seek, windows.size)
        found, advance = cut(heard.tokens, first_timestamp, present)
        return _Progress(
            windows.first_sounding(window.seek + advance),
            segments.then(found, window.seek),
            heard.language,
            count + 1,
            has_lost_text | (~heard.has_ended & (advance == present)),
        ).flatten()

    window = windows.first_sounding(place.seek)
    first = _Progress(window, Segments.none(), place.language, scalar(0), place.has_lost_text)
    return _Progress.unflatten(while_loop(continues, iteration, first.flatten()))


@scope("outputs")
def _add_text(parts: Transcription, io: Io, segments: Segments, duration: Array) -> None:
    """A segment without text is left out, and no time is past the end of the recording."""
    texts = parts.tokenizer.decode(segments.rows())
    joined = texts.reshape(texts.size(0) * texts.size(1))
    joined = joined[joined.astype(INT64) != utf8.PADDING][None]
    axes = {"batch": scalar(1), "n": scalar(1)}
    text_output("output", io, joined, axes, "The text of all segments.")
    doc = "Its tokens, with any timestamps and without EOS."
    add_output("output_ids", segments.tokens[None, None], [*axes, "length"], doc)

    has_text = utf8.has_text(texts)
    axes = {"segments": has_text.sum()}
    text_output("segment", io, texts[has_text], axes, "The text of each segment.")
    starts = segments.starts[has_text]
    for name, frames in {"start": starts, "end": maximum(segments.ends[has_text], starts)}.items():
        add_output(name, _seconds(frames, duration), [*axes], f"Its {name}, in seconds.")


@scope("outputs")
def _add_status(io: Io, last: _Progress, prompt: Prompt, paused: Array, duration: Array) -> None:
    reason = where(paused, _PAUSED, where(last.has_lost_text, _LENGTH, _DONE))
    doc = "0 at the end, 1 if the length limit has cut a window's text short, 3 if paused."
    add_output("finish_reason", reason.reshape(1, 1), ["batch", "n"], doc)
    doc = "The language's code. It is empty if none was given, and no speech was found."
    text_output("spoken_language", io, prompt.code(last.language), {"batch": scalar(1)}, doc)
    position = where(paused, _seconds(last.window.seek, duration), duration)
    add_output("position", position[None], ["batch"], "How many seconds are done.")
    add_output("duration", duration[None], ["batch"], "The length of the audio, in seconds.")


def _seconds(frames: Array, duration: Array) -> Array:
    return minimum(frames.astype(FLOAT) / (RATE / HOP_LENGTH), duration)
