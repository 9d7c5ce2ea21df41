"""Real Whisper checkpoints against transformers, on speech from espeak-ng."""

import numpy as np
import pytest

import onnxbake
from tests.graphs.tasks.test_transcribe import assert_as_transformers, steady_sounds
from tests.support.inputs import wav_files
from tests.support.inputs.sounds import SENTENCES, speech, spoken

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["openai/whisper-tiny", "openai/whisper-small"])
def baked(request, tmp_path_factory):
    return onnxbake.bake(request.param, tmp_path_factory.mktemp("real") / "b.onnx"), request.param


@pytest.mark.parametrize("num_beams", [1, 3])
@pytest.mark.parametrize("language", SENTENCES)
def test_tokens_are_those_of_transformers(baked, language, num_beams):
    """The language is detected. Long audio always has timestamps."""
    short, long = speech(4, language), speech(33, language)
    assert_as_transformers(*baked, [short], num_beams=num_beams)
    assert_as_transformers(*baked, [short, long], num_beams=num_beams, timestamps=1)


def test_the_defaults_hear_speech_and_nothing_else(baked):
    bundle, sentence = onnxbake.Bundle(baked[0]), SENTENCES["en"][-1]
    assert [bundle.transcribe(it).text for it in steady_sounds(8, seed=0)] == [""] * 6
    late = bundle.transcribe(np.concatenate([np.zeros(65 * 16000), spoken(sentence) / 100]))
    assert "thank you very much" in late.text.lower() and late.segments[0].start >= 60
    telephone = wav_files.wav(wav_files.g711(spoken(sentence, rate=8000), "mu"), 7, 8, rate=8000)
    assert "thank you very much" in bundle.transcribe(telephone).text.lower()
    assert late.language == "en"
