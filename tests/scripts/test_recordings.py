"""`run`, `verify` and `inspect` with a bundle that transcribes."""

import dataclasses
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from onnxbake import Segment
from onnxbake.scripts.records.output import StandardOutput
from onnxbake.scripts.records.plain_text import escaped
from onnxbake.scripts.transcripts import SrtWriter, VttWriter
from tests.support.inputs import wav_files
from tests.support.inputs.sounds import tones

pytestmark = pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
SOUNDS = {"a.wav": tones(1.5), "long.wav": tones(7), "silent.wav": np.zeros(9000, np.float32)}


@pytest.fixture
def whisper(shelf):
    return shelf.whisper_bundle(features="stream")


@pytest.fixture
def run(command, shelf, shared_sessions):
    for name, samples in SOUNDS.items():
        Path(name).write_bytes(wav_files.wav(wav_files.pcm(samples)))
    Path("song.mp3").write_bytes(b"ID3" + bytes(99))

    def with_bundle(*arguments, features="stream", **more):
        options = {"features": features} if features else {}
        return command("run", shelf.whisper_path(**options), *arguments, **more)

    return with_bundle


@pytest.mark.parametrize("features", ["stream", None])
def test_each_file_gets_a_line_and_a_bad_one_stops_no_other(run, whisper, features):
    code, output, errors = run(
        "a.wav", "song.mp3", "silent.wav", "-i", "long.wav", features=features
    )
    first, last = (escaped(whisper.transcribe(it).text) for it in ("a.wav", "long.wav"))
    assert (code, output) == (1, f"{first}\n\n\n{last}\n") and first != last
    assert "error: song.mp3 is not a plain WAV file: convert it with `ffmpeg" in errors


def test_standard_input_and_parameters(run, whisper):
    flags, given = ["--language", "es", "--num-beams", 2], {"language": "es", "num_beams": 2}
    code, output, _ = run(*flags, "--json", stdin=Path("a.wav").read_bytes())
    expected = dataclasses.asdict(whisper.transcribe("a.wav", **given))
    assert (code, json.loads(output)) == (0, {"file": "-", **expected})


def test_a_json_file_is_an_array_with_any_errors(run, whisper):
    assert run("long.wav", "song.mp3", "-o", "out.JSON")[0] == 1
    good, bad = json.loads(Path("out.JSON").read_text())
    assert good == {"file": "long.wav", **dataclasses.asdict(whisper.transcribe("long.wav"))}
    assert list(bad) == ["file", "error"]


def test_a_stream_prints_a_segment_a_line(run, whisper):
    lines = [f"{escaped(it.text)}\n" for it in whisper.transcribe("long.wav").segments]
    assert len(lines) > 2 and run("long.wav", "--stream")[1] == "".join(lines)


@pytest.mark.parametrize(("kind", "mark"), [("srt", ","), ("vtt", ".")])
def test_subtitles_have_the_times_of_the_segments(run, whisper, kind, mark):
    assert run("a.wav", "-o", f"a.{kind}")[0] == 0
    written = Path(f"a.{kind}").read_text()
    assert run("a.wav", "--subtitles", kind.upper(), features=None)[1] == written
    times = re.findall(rf"^00:00:(\d\d{mark}\d+) --> 00:00:(\S+)$", written, re.MULTILINE)
    found = [tuple(float(it.replace(",", ".")) for it in pair) for pair in times]
    segments = whisper.transcribe("a.wav", timestamps=True).segments
    assert found == [(it.start, it.end) for it in segments] != []


def test_a_subtitle_stays_one_text(capsys):
    segment = Segment("<b>a</b> &\n\n--> b", 3599.99, 36000.5)
    for kind in (SrtWriter, VttWriter):
        kind(StandardOutput()).add_segment(segment)
    assert capsys.readouterr().out == (
        "1\n00:59:59,990 --> 10:00:00,500\n<b>a</b> & --> b\n\n"
        "WEBVTT\n\n00:59:59.990 --> 10:00:00.500\n&lt;b&gt;a&lt;/b&gt; &amp; --&gt; b\n\n"
    )


def test_silence_gives_subtitles_without_a_cue(run):
    assert run("silent.wav", "--subtitles", "vtt") == (0, "WEBVTT\n\n", "")


def test_a_terminal_gets_a_bar_of_seconds(run, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "0/7 " in run("long.wav")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Hello there"], "cannot read Hello there (No such file or directory): this bundle"),
        (["a.wav", "--language", "klingon"], "language"),
        (["a.wav", "long.wav", "-o", "old.srt"], "subtitles are for one recording"),
        (["a.wav", "--json", "-o", "old.srt"], "disagree"),
        (["a.wav", "--subtitles", "vtt", "-o", "old.srt"], "disagree"),
        (["a.wav", "-o", "a.csv"], "text, JSON, SRT or VTT"),
        (["a.wav", "--json", "--stream"], "cannot write JSON"),
        (["a.wav", "--field", "path"], "--field is for texts"),
        (["a.wav", "-o", "./a.wav"], "is also an input (a.wav)"),
        (["song.mp3", "-o", "old.srt"], "so old.srt is left as it was"),
    ],
)
def test_a_refusal_loses_nothing(run, arguments, message):
    Path("old.srt").write_text("old")
    before = {it: it.read_bytes() for it in Path().iterdir()}
    code, output, errors = run(*arguments)
    assert (code, output) == (1, "") and message in errors
    assert {it: it.read_bytes() for it in Path().iterdir()} == before


def test_subtitles_need_a_bundle_that_transcribes(command, shelf):
    assert "drop --subtitles" in command("run", shelf.path(), "a", "--subtitles", "srt")[2]


def test_verify_takes_wav_files(run, command, shelf):
    arguments = "verify", shelf.whisper_path(features="stream"), "--model", shelf.whisper()
    code, output, _ = command(*arguments, "a.wav", "-i", "long.wav")
    assert code == 0 and "8 of 8 results equal transformers" in output
    assert "song.mp3 is not a plain WAV file" in command(*arguments, "song.mp3")[2]


def test_inspect_prints_a_call_that_runs(command, shelf, whisper, capsys):
    path = shutil.copy(shelf.whisper_path(features="stream"), "whisper.onnx")
    SOUNDS["long.wav"].tofile("speech.f32")
    exec(command("inspect", path)[1].split("A call to paste:\n")[1], {})
    assert capsys.readouterr().out[:-1].strip(" ") == whisper.transcribe(SOUNDS["long.wav"]).text
