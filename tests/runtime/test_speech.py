"""`transcribe` takes audio in the forms that people have, and streams its segments."""

import contextlib
import io
import random

import numpy as np
import pytest
import scipy.io.wavfile

import onnxbake
from onnxbake import InputError
from onnxbake.graphs import limits
from onnxbake.speech import wav
from onnxbake.speech.audio import read_audio
from tests.support.inputs import wav_files
from tests.support.inputs.sounds import tones

pytestmark = pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
READABLE, REFUSED = wav_files.readable(), wav_files.refused()
CLEAN = tones(wav_files.SECONDS)


@pytest.fixture
def whisper(shelf):
    return shelf.whisper_bundle(features="stream")


@pytest.mark.parametrize("name", READABLE)
def test_a_file_gives_the_samples_that_it_was_made_from(name):
    file, samples, tolerance = READABLE[name]
    found, _ = read_audio(file)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, samples, rtol=0, atol=tolerance)


def test_the_telephone_laws_have_the_standards_values():
    codes = bytes([0x00, 0x80, 0xFF, 0x2A, 0xAA, 0xD5, 0x55])
    mu_law, a_law = (read_audio(wav_files.wav(codes, law, 8))[0] * 32768 for law in (7, 6))
    assert mu_law.tolist() == [-32124, 32124, 0, -5372, 5372, 716, -716]
    assert a_law.tolist() == [-5504, 5504, 848, -32256, 32256, 8, -8]


@pytest.mark.parametrize("name", ["24 bits", "extensible float", "stereo at 44,100 Hz"])
def test_a_file_gives_the_clean_transcript(whisper, name):
    expected = whisper.transcribe(CLEAN)
    assert expected.text and whisper.transcribe(READABLE[name][0]) == expected


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(whisper, name, tmp_path):
    file, message = REFUSED[name]
    (tmp_path / "a.wav").write_bytes(file)
    with pytest.raises(InputError) as caught:
        whisper.transcribe(tmp_path / "a.wav")
    assert message in str(caught.value)


def test_a_damaged_header_gives_samples_or_our_error():
    generator, files = random.Random(0), [file[:6000] for file, *_ in READABLE.values()]
    for _ in range(3000):
        file = bytearray(generator.choice(files)[: generator.choice([30, 44, 47, 6000])])
        for _ in range(3):
            file[generator.randrange(min(len(file), 70))] = generator.choice([0, 1, 3, 8, 255])
        with contextlib.suppress(InputError), np.errstate(all="ignore"):
            samples, form = read_audio(file)
            assert len(samples) % form["channels"] == 0


def test_too_long_a_file_is_refused_without_being_read(tmp_path):
    assert wav.MAX_SAMPLES == limits.AUDIO_SAMPLES
    with (tmp_path / "long.wav").open("wb") as file:
        file.write(wav_files.wav(b"", bits=8))
        file.truncate(wav.MAX_SAMPLES + 100)
    with pytest.raises(InputError, match=r"long\.wav has more than 500000000 samples: split it"):
        read_audio(tmp_path / "long.wav")


def test_every_way_to_give_audio_has_the_same_result(whisper, tmp_path):
    path, integers = tmp_path / "a.wav", (tones(1.5, rate=8000) * 32768).astype(np.int16)
    scipy.io.wavfile.write(path, 8000, integers)
    expected, floats = whisper.transcribe(path), integers / 32768
    for file in (str(path), path.read_bytes(), io.BytesIO(path.read_bytes())):
        assert whisper.transcribe(file) == expected
    for samples in (integers, floats, floats.tolist(), np.stack([floats, floats]).T):
        assert whisper.transcribe(samples, sampling_rate=8000) == expected
    assert expected.text and expected.duration == 1.5


@pytest.mark.parametrize(
    ("audio", "parameters", "message"),
    [
        ("missing.wav", {}, "cannot read missing.wav: No such file"),
        (np.zeros((2, 999)), {}, "transpose it"),
        (["a.wav", "b.wav"], {}, "must be one recording"),
        ([CLEAN, CLEAN[1:]], {}, "must be one recording"),
        (np.zeros(9, np.int32), {}, "not int32"),
        (None, {}, "must be one recording"),
        (READABLE["mu-law"][0], {"sampling_rate": 16000}, "but the audio says 8000"),
        (CLEAN, {"chunk_windows": 1}, "only for a stream"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_argument_is_named(whisper, audio, parameters, message):
    with pytest.raises(InputError, match=message):
        whisper.transcribe(audio, **parameters)


def test_a_cut_text_gives_a_warning(whisper):
    with pytest.warns(onnxbake.TruncationWarning, match="max_new_tokens"):
        assert whisper.transcribe(CLEAN, max_new_tokens=2).truncated
    with pytest.warns(onnxbake.TruncationWarning, match="max_new_tokens"):
        list(whisper.transcribe_stream(CLEAN, max_new_tokens=2))


def test_a_stream_gives_the_segments_as_their_windows_are_done(whisper):
    expected, stream = whisper.transcribe(tones(7)), whisper.transcribe_stream(tones(7))
    with pytest.raises(onnxbake.OnnxbakeError, match="not read to its end"):
        _ = stream.result
    segments, positions = zip(*((it, stream.position) for it in stream), strict=True)
    assert list(segments) == expected.segments and stream.result == expected
    assert positions[0] < stream.position == stream.duration == 7


def test_a_stream_ends_when_it_is_closed_or_cancelled(whisper):
    cancellation = onnxbake.Cancellation()
    with whisper.transcribe_stream(tones(7), cancellation=cancellation) as closed:
        next(closed)
    assert not list(closed) and not cancellation.cancelled
    stream = whisper.transcribe_stream(tones(7), cancellation=cancellation)
    cancellation.cancel()
    with pytest.raises(onnxbake.CancelledError):
        next(stream)


def test_a_wrong_bundle_says_what_to_do(shelf, whisper):
    with pytest.raises(onnxbake.BundleError, match="--with stream"):
        shelf.whisper_bundle().transcribe_stream(CLEAN)
    with pytest.raises(onnxbake.BundleError, match=r"call Bundle\.transcribe"):
        whisper.generate("a")
