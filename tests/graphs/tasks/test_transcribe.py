"""The task transcribe on tiny random checkpoints, whose windows last two seconds."""

import functools

import pytest

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.transcribe.oracle import TranscriptionOracle
from tests.support.inputs.sounds import tones
from tests.support.running.raw_transcription import AS_TRANSFORMERS, hear

STREAM = {"features": "stream"}
"""One bundle serves most tests: without `chunk_windows` it does what a plain one does."""

CLIPS = [tones(seconds, seed) for seed, seconds in enumerate([0.7, 2, 1.3, 2.004, 4.5, 6.2])]
LONG = tones(9, seed=9)


@functools.cache
def oracle_of(folder):
    return TranscriptionOracle(Checkpoint.find(str(folder)))


@pytest.fixture
def path(shelf):
    return shelf.whisper_path(**STREAM)


def assert_as_transformers(path, folder, clips, **parameters):
    for clip in clips:
        expected = oracle_of(folder).transcribe(clip, parameters)
        heard = hear(path, clip, **AS_TRANSFORMERS | parameters)
        assert (heard.output_ids, heard.segments) == expected
        assert heard.output == "".join(text for text, _, _ in expected.segments)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"timestamps": 1},
        {"num_beams": 3},
        {"num_beams": 2, "timestamps": 1, "length_penalty": 0.4, "language": "de"},
        {"language": "Spanish", "translate": 1, "max_new_tokens": 5},
        {"repetition_penalty": 1.4, "no_repeat_ngram_size": 2, "suppress_tokens": [5]},
    ],
    ids=str,
)
def test_tokens_and_segments_are_those_of_transformers(shelf, path, parameters):
    assert_as_transformers(path, shelf.whisper(), CLIPS, **parameters)
