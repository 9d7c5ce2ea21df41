"""The features against transformers' extractor, and resampling against exact signals."""

from functools import cache

import numpy as np
import pytest
from transformers import WhisperFeatureExtractor

from onnxbake.graphs.audio.log_mel import LogMel
from onnxbake.graphs.audio.recording import Recording
from tests.support.inputs.sounds import tones
from tests.support.running.traced import traced

pytestmark = pytest.mark.oldest
_INPUTS = ("FLOAT", 1), ("INT64", 0), ("INT64", 0), ("INT64", 0)


@cache
def _features(bins):
    def graph(audio, rate, channels, seek):
        features = LogMel(Recording(audio, rate, channels), bins, 3000)
        return [features.window(seek, features.peak()), features.frames]

    return traced(graph, *_INPUTS)


@cache
def _span():
    def graph(audio, rate, channels, start):
        return [Recording(audio, rate, channels).span(start, 10**6)]

    return traced(graph, *_INPUTS)


def features(audio, rate=16000, channels=1, seek=0, bins=80):
    return _features(bins)(np.asarray(audio, np.float32), *map(np.array, (rate, channels, seek)))


def resampled(audio, rate, channels=1, start=0):
    return _span()(np.asarray(audio, np.float32), *map(np.array, (rate, channels, start)))[0]


def noisy(count, seed):
    random = np.random.default_rng(seed)
    return (random.normal(0, 0.01, count) + np.resize(tones(3, seed), count)).astype(np.float32)


@pytest.mark.parametrize("bins", [80, 128])
@pytest.mark.parametrize("count", [0, 1, 119, 121, 16000, 79_801, 479_700, 479_999, 480_000])
def test_a_short_recording_has_transformers_features(count, bins):
    audio = noisy(count, count)
    expected = WhisperFeatureExtractor(bins)(audio, sampling_rate=16000).input_features[0]
    found, frames = features(audio, bins=bins)
    assert frames == 3000
    np.testing.assert_allclose(found.T, expected, atol=1e-4)


@pytest.mark.parametrize("count", [480_001, 480_160, 560_159, 1_100_000])
def test_each_window_of_a_long_recording_has_transformers_features(count):
    audio = noisy(count, count) / 100
    audio[8000:16000] = 0
    audio[-300:] *= 1000  # The peak at the very end sets the floor of the silence at the start.
    options = {"sampling_rate": 16000, "truncation": False, "padding": "longest"}
    expected = WhisperFeatureExtractor()(audio, **options).input_features[0].T
    for seek in (0, 1, 2, 1234, len(expected) - 3000, len(expected) - 2, len(expected) - 1):
        found, frames = features(audio, seek=seek)
        assert frames == len(expected)
        window = np.pad(expected, ((0, 3000), (0, 0)))[seek : seek + 3000]
        np.testing.assert_allclose(found, window, atol=1e-4)


@pytest.mark.parametrize(
    "rate", [8000, 11025, 12000, 15999, 22050, 22254, 32000, 44056, 44100, 48000, 96000, 192_000]
)
def test_another_rate_gives_the_samples_at_16_khz(rate):
    expected = tones(2)
    for start in (0, 161, 31_999, 32_000, 50_000):
        found = resampled(tones(2, rate=rate), rate, start=start)
        np.testing.assert_allclose(found, expected[start:], atol=2e-5)


@pytest.mark.parametrize("rate", [22050, 44100, 48000])
@pytest.mark.parametrize(("hertz", "gain"), [(7250, 1), (8050, 0), (9000, 0), (11000, 0)])
def test_high_tones_are_kept_and_higher_ones_do_not_fold_back(rate, hertz, gain):
    tone = np.sin(2 * np.pi * hertz * np.arange(rate) / rate)
    found = resampled(tone, rate)[1600:-1600]
    assert np.sqrt(2 * np.mean(found**2)) == pytest.approx(gain, abs=1e-4)


@pytest.mark.parametrize(("rate", "channels"), [(16000, 2), (44100, 2), (8000, 1), (48000, 6)])
def test_channels_and_rates_give_the_clean_features(rate, channels):
    sound = tones(3, rate=rate)[:, None]
    differences = tones(3, seed=1, rate=rate)[:, None] * (np.arange(channels) - (channels - 1) / 2)
    found, _ = features((sound + differences).ravel(), rate, channels)
    np.testing.assert_allclose(found, features(tones(3))[0], atol=0.01)


def test_channels_of_opposite_phase_do_not_cancel_out():
    found, _ = features(np.stack([tones(3), -tones(3)], 1).ravel(), channels=2)
    np.testing.assert_allclose(found, features(tones(3))[0], atol=1e-4)


@pytest.mark.parametrize("rate", [16000, 44100])
def test_no_samples_are_silence(rate):
    assert features([], rate, 2)[0] == pytest.approx(-1.5)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, "must not hold NaN"),
        (np.inf, "from -1 to 1"),
        (-np.inf, "from -1 to 1"),
        (-3000, "divide 16-bit samples by 32768"),
    ],
)
@pytest.mark.parametrize("place", [0, 777, -1])
def test_a_bad_sample_is_named(value, message, place):
    audio = tones(1)
    audio[place] = value
    with pytest.raises(Exception, match=message):
        features(audio)


def test_a_missing_sample_of_a_channel_is_named():
    with pytest.raises(Exception, match="as many samples for each channel"):
        features(np.zeros(1001), channels=2)


def test_too_long_a_recording_is_refused():
    with pytest.raises(Exception, match=r"at most 8 hours.*ffmpeg"):
        features(np.zeros(8 * 3600 * 4000 + 1, np.float32), rate=4000)
