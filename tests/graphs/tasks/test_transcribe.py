"""The task transcribe on tiny random checkpoints, whose windows last two seconds."""

import functools
import itertools
import shutil
from unittest import mock

import numpy as np
import pytest

import onnxbake
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.transcribe.oracle import TranscriptionOracle
from tests.support.checkpoints import adapters
from tests.support.checkpoints.tiny import bake_untried
from tests.support.checkpoints.tiny_whisper import WINDOW_SECONDS
from tests.support.inputs.sounds import RATE, tones
from tests.support.running.raw_transcription import AS_TRANSFORMERS, hear
from tests.support.running.steps import node_runs

STREAM = {"features": "stream"}
"""One bundle serves most tests: without `chunk_windows` it does what a plain one does."""

CLIPS = [tones(seconds, seed) for seed, seconds in enumerate([0.7, 2, 1.3, 2.004, 4.5, 6.2])]
LONG = tones(9, seed=9)
SEARCHES = [
    {},
    {"timestamps": 1},
    {"num_beams": 3},
    {"num_beams": 2, "timestamps": 1, "length_penalty": 0.4, "language": "de"},
    {"language": "Spanish", "translate": 1, "max_new_tokens": 5},
    {"repetition_penalty": 1.4, "no_repeat_ngram_size": 2, "suppress_tokens": [5]},
]

slow = functools.partial(pytest.param, marks=pytest.mark.slow)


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


def pieces(path, audio, **parameters):
    heard = [hear(path, audio, chunk_windows=1, **parameters)]
    while heard[-1].finish_reason == 3:
        heard.append(hear(path, audio, heard[-1].state, chunk_windows=1, **parameters))
    return heard


@pytest.mark.parametrize("parameters", SEARCHES, ids=str)
def test_tokens_and_segments_are_those_of_transformers(shelf, path, parameters):
    assert_as_transformers(path, shelf.whisper(), CLIPS, **parameters)


@pytest.mark.oldest
def test_long_audio_on_each_runtime(shelf, path):
    assert_as_transformers(path, shelf.whisper(), [LONG], num_beams=2)


def test_the_clips_reach_each_way_in_which_a_window_ends(shelf, path):
    """Otherwise the comparisons with transformers would prove less than they seem to."""
    first_timestamp = oracle_of(shelf.whisper()).model.generation_config.no_timestamps_token_id + 1
    endings, languages = set(), set()
    for clip, parameters in itertools.product(CLIPS, SEARCHES):
        for piece in pieces(path, clip, **AS_TRANSFORMERS, **parameters):
            endings.add(tuple(token >= first_timestamp for token in piece.output_ids[-2:]))
            languages.add(piece.language)
    assert endings >= {(True, True), (False, True), (False, False)}
    assert len(languages) > 2


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["whisper.en", "whisper-turbo"])
@pytest.mark.parametrize("options", [{}, {"portable": True}, {"shortlist": False}], ids=str)
def test_other_checkpoints_and_bakes(shelf, variant, options):
    for parameters in SEARCHES[:3]:
        path = shelf.whisper_path(variant, **options)
        assert_as_transformers(path, shelf.whisper(variant), CLIPS, **parameters)


def test_an_english_model_takes_no_other_language_and_cannot_translate(shelf):
    path = shelf.whisper_path("whisper.en", portable=True)
    assert_as_transformers(path, shelf.whisper("whisper.en"), CLIPS[3:5], language="English")
    assert hear(path, CLIPS[0]).language == "en"
    with pytest.raises(onnxbake.InputError, match="language must be en"):
        hear(path, CLIPS[0], language="de")
    with pytest.raises(onnxbake.InputError, match="translate must be 0"):
        hear(path, CLIPS[0], translate=1)


def test_a_language_has_several_names(path):
    results = [hear(path, CLIPS[0], language=name)[:4] for name in ("de", "GERMAN", "<|de|>")]
    assert results == [results[0]] * 3 and results[0][3] == "de"
    assert hear(path, CLIPS[0], language="")[:4] == hear(path, CLIPS[0])[:4]


@pytest.mark.parametrize("audio", [CLIPS[0], np.zeros(RATE)], ids=["sound", "silence"])
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"language": "fr"}, "language must be one of the model's"),
        ({"language": "germanic"}, "language must be one of the model's"),
        ({"language": "d"}, "language must be one of the model's"),
        ({"num_beams": 2, "temperature": 0.5}, "num_beams must be 1 when sampling"),
        ({"silence_threshold": -1.0}, "silence_threshold must be"),
        ({"max_new_tokens": 0}, "max_new_tokens must be"),
    ],
)
def test_a_bad_parameter_is_named_whatever_the_audio(path, audio, parameters, message):
    with pytest.raises(onnxbake.InputError, match=message):
        hear(path, audio, **parameters)


def steady_sounds(seconds, seed):
    random, times = np.random.default_rng(seed), np.arange(int(seconds * RATE)) / RATE
    hiss = random.standard_normal(len(times))
    rumble = np.convolve(hiss, np.ones(30), "same") if len(hiss) > 30 else hiss
    hum = np.sin(2 * np.pi * 50 * times) + 0.03 * hiss
    return [0 * hiss, 0 * hiss + 0.1, 1e-4 * hiss, 0.2 * hiss, 0.01 * rumble, 0.1 * hum]


@pytest.mark.parametrize("seconds", [0, 0.001, 0.05, 0.35, 1.5, 7.3])
def test_silence_hiss_and_hum_give_no_text(path, seconds):
    for sound in steady_sounds(seconds, seed=1):
        heard = hear(path, sound)
        assert heard[:6] == ([], [], "", "", 0, round(seconds, 2))


def test_padding_a_fade_or_a_click_does_not_make_silence_speak(path):
    for sound in steady_sounds(1.9, seed=1):
        click = sound.copy()
        click[RATE] = 0.9
        fade = np.minimum(np.arange(len(sound)) / (RATE // 4), 1)
        for changed in (np.r_[np.zeros(RATE // 10), sound], sound * fade, click):
            assert not hear(path, changed).output_ids


@pytest.mark.parametrize("volume", [1, 1e-3])
def test_a_sound_after_a_long_silence_is_heard_at_its_time(path, volume):
    silence = np.zeros(3 * WINDOW_SECONDS * RATE)
    heard = hear(path, np.concatenate([silence, CLIPS[0] * volume, silence]))
    assert heard.segments and heard.language
    assert all(6 <= start <= end <= 8 for _, start, end in heard.segments)


def test_an_unsure_window_without_speech_is_dropped_as_in_transformers(shelf, path):
    counts = set()
    for no_speech, logprob in [(0.0, -0.6), (0.0, -0.45), (1e-6, 0.0), (1e-7, -0.4), (0.0, -9.0)]:
        parameters = {"no_speech_threshold": no_speech, "logprob_threshold": logprob}
        assert_as_transformers(path, shelf.whisper(), [LONG], language="en", **parameters)
        counts.add(len(hear(path, LONG, language="en", **parameters).output_ids))
    assert len(counts) > 2


def test_text_that_the_limit_cuts_off_is_reported(path):
    assert hear(path, LONG, max_new_tokens=2).finish_reason == 1
    ends_in_silence = np.concatenate([LONG[: 2 * RATE], np.zeros(4 * RATE), CLIPS[0]])
    assert pieces(path, ends_in_silence, max_new_tokens=2)[-1].finish_reason == 1


def test_a_seed_makes_sampling_repeatable(path):
    first, again, other = (hear(path, LONG, temperature=1.5, seed=it)[0] for it in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("parameters", [{}, {"num_beams": 2}, {"temperature": 1.5, "seed": 3}])
def test_the_pieces_of_a_stream_make_up_the_whole(path, parameters):
    whole, heard = hear(path, LONG, **parameters), pieces(path, LONG, **parameters)
    assert len(heard) >= 9 / WINDOW_SECONDS
    assert [it for piece in heard for it in piece.segments] == whole.segments
    assert [it for piece in heard for it in piece.output_ids] == whole.output_ids
    assert "".join(piece.output for piece in heard) == whole.output
    assert heard[-1][3:6] == whole[3:6]
    positions = [piece.position for piece in heard]
    assert positions == sorted(set(positions))


def test_a_state_fits_only_its_own_audio(path):
    state = hear(path, LONG, chunk_windows=1).state
    changed = [{**state, name: x + 1} for name, x in state.items()]
    changed += [{**state, name: x[:0]} for name, x in state.items()]
    calls = [(LONG, it, {}) for it in changed]
    calls += [(LONG[:-1], state, {}), (-LONG, state, {}), (LONG, state, {"sampling_rate": 8000})]
    for audio, given, parameters in calls:
        with pytest.raises(onnxbake.InputError, match="state is from another bundle or other"):
            hear(path, audio, given, **parameters)


@pytest.mark.parametrize(
    ("options", "least"),
    [
        pytest.param({"precision": "int8"}, 0.85, marks=pytest.mark.oldest),
        slow({"precision": "int8", "portable": True}, 0.85),
        slow({"precision": "int4"}, 0.5),
        slow({"precision": "int4", "portable": True}, 0.5),
    ],
    ids=str,
)
def test_a_quantized_bundle_mostly_picks_what_fp32_would(shelf, options, least):
    path, oracle = shelf.whisper_path(**options), oracle_of(shelf.whisper())
    agreements = []
    for clip in (tones(1.5, seed) for seed in range(8)):
        parameters = {"language": "de", "suppress_tokens": list(range(612, 713))}
        ids = hear(path, clip, **AS_TRANSFORMERS, **parameters).output_ids
        agreements += oracle.agreements(clip, ids, parameters)
    assert len(agreements) > 50 and np.mean(agreements) > least
    assert hear(path, LONG, num_beams=3).segments


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"precision": "int8"}, marks=pytest.mark.oldest),
        slow({}),
        slow({"precision": "int4"}),
        slow({"precision": "int8", "portable": True}),
    ],
    ids=str,
)
def test_a_draft_model_changes_no_result_and_saves_steps(shelf, options):
    plain = shelf.whisper_path(**options)
    with mock.patch("onnxbake.builders.tasks.drafting.step_cost", lambda *_: 0.05):
        drafted = shelf.whisper_path(**options, draft=str(shelf.whisper()))
    unsure = {"no_speech_threshold": 0.0, "logprob_threshold": -0.6}
    for parameters in (*SEARCHES, {"temperature": 1.0, "seed": 5}, unsure):
        for clip in (CLIPS[1], LONG):
            assert hear(drafted, clip, **parameters) == hear(plain, clip, **parameters)

    def steps(path):
        runs = node_runs(path, {"audio": LONG})
        return max(n for name, n in runs.items() if "/decoder/" in name and "/draft/" not in name)

    assert steps(drafted) < 0.7 * steps(plain)


def test_a_lora_adapter_is_merged(shelf, path, tmp_path):
    def base():
        return adapters.load_base(shelf.whisper(), "AutoModelForSpeechSeq2Seq")

    adapters.save_adapter(base(), tmp_path / "lora", target_modules=["q_proj", "v_proj", "fc1"])
    merged = shutil.copytree(shelf.whisper(), tmp_path / "merged")
    adapters.merged(base(), tmp_path / "lora").save_pretrained(merged)
    tuned = bake_untried(shelf.whisper(), tmp_path / "b.onnx", adapter=str(tmp_path / "lora"))
    assert_as_transformers(tuned, merged, CLIPS[3:5])
    assert hear(tuned, CLIPS[4]).output_ids != hear(path, CLIPS[4]).output_ids
