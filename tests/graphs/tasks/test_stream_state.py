"""A stream's state is the caller's input, so anything may be wrong with it."""

import random
from unittest import mock

import numpy as np
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

from onnxbake import InputError
from onnxbake.graphs.core.functions import scalar
from onnxbake.graphs.tasks.generate.stream.checksums import Checksums
from tests.support.checkpoints import tiny
from tests.support.inputs.texts import PROSE
from tests.support.running.raw_stream import RawStream, opened

LIMITS = {"chunk_tokens": 3, "min_new_tokens": 20, "max_new_tokens": 20}
CHANGED = "state is from another bundle, or was changed"
KINDS = [("qwen2", {"precision": "int8"}), ("t5", {})]


def open_stream(shelf, variant="t5", **options):
    return opened(shelf.path(variant, search="loop", features="stream", **options))


def damaged(tensor):
    """Yields wrong forms of a tensor, with its type and rank."""
    for axis in range(tensor.ndim):
        yield tensor.take([], axis)
        yield tensor.take(range(tensor.shape[axis] - 1), axis)
        yield np.concatenate([tensor, tensor], axis)
    is_float = tensor.dtype == np.float32
    yield tensor + 1
    if tensor.ndim == 4:
        yield from (-tensor, np.flip(tensor).copy())
    for value in (np.nan, np.inf, -3e38) if is_float else (-1, 2**32, 2**63 - 1, -(2**63)):
        poked = tensor.copy()
        poked.flat[-1] = value
        yield poked


@pytest.mark.parametrize(("variant", "options"), KINDS)
@pytest.mark.oldest
def test_a_damaged_tensor_is_named(shelf, variant, options):
    stream = open_stream(shelf, variant, **options)
    state = stream.call(PROSE[0], **LIMITS).state
    for name, tensor in state.items():
        for number, wrong in enumerate(damaged(tensor)):
            with pytest.raises(InputError, match=CHANGED):
                stream.run([PROSE[0]] * (number % 2), state | {name: wrong}, **LIMITS)


def test_one_tensor_of_a_state_alone_is_named(shelf):
    stream = open_stream(shelf)
    for name, tensor in stream.call(PROSE[0], **LIMITS).state.items():
        with pytest.raises(InputError, match=CHANGED):
            stream.run(PROSE[0], {name: tensor}, **LIMITS)


def test_a_resumed_call_still_protects_the_prompt(shelf):
    """That call hands on what it found of the prompt's tensors, without reading them again."""
    stream = open_stream(shelf)
    state = stream.call((), stream.call(PROSE[0], **LIMITS).state, **LIMITS).state
    assert stream.call((), state, **LIMITS).ids
    for wrong in damaged(state["state.prompt_1"]):
        with pytest.raises(InputError, match=CHANGED):
            stream.run((), state | {"state.prompt_1": wrong}, **LIMITS)


def test_tensors_of_two_states_do_not_mix(shelf):
    stream = open_stream(shelf)
    state = stream.call(PROSE[0], **LIMITS).state
    keys, values = "state.layers_0", "state.layers_1"
    with pytest.raises(InputError, match=CHANGED):
        stream.run((), state | {keys: state[values], values: state[keys]}, **LIMITS)
    later = stream.call((), state, **LIMITS).state
    with pytest.raises(InputError, match=CHANGED):
        stream.run((), state | {"state.generated": later["state.generated"]}, **LIMITS)


@pytest.fixture(scope="module", params=KINDS)
def unsealed(request, shelf, tmp_path_factory):
    """A bundle that believes any state, as one would whose checksums a caller has forged."""
    variant, options = request.param
    path = tmp_path_factory.mktemp("unsealed") / "tiny.onnx"
    with mock.patch.object(Checksums, "matches", lambda *_: scalar(True)):
        tiny.bake_untried(shelf.checkpoint(variant), path, features="stream", **options)
    return open_stream(shelf, variant, **options), RawStream(path)


def test_the_state_of_another_bake_is_named(unsealed):
    stream, other = unsealed
    with pytest.raises(InputError, match=CHANGED):
        stream.run((), other.call(PROSE[0], **LIMITS).state, **LIMITS)


@pytest.mark.oldest
def test_a_forged_state_fails_or_runs_but_never_crashes(unsealed):
    _, stream = unsealed
    state, chance, failures = stream.call(PROSE[0], **LIMITS).state, random.Random(0), 0
    errors = (InputError, runtime_errors.Fail, runtime_errors.InvalidArgument)
    for name, tensor in state.items():
        for wrong in damaged(tensor):
            try:
                stream.run(chance.choice([(), PROSE[0]]), state | {name: wrong}, **LIMITS)
            except (*errors, runtime_errors.RuntimeException):
                failures += 1
    assert failures > 0
    assert stream.call((), state, **LIMITS).ids


@pytest.mark.parametrize(
    ("text", "has_state", "parameters", "message"),
    [
        (PROSE[:2], False, {}, "take one text at a time"),
        (PROSE[:2], True, {"chunk_tokens": []}, "take one text at a time"),
        (PROSE[0], False, {"chunk_tokens": 0}, "chunk_tokens must be at least 1"),
        (PROSE[0], False, {"top_k": 5, "num_return_sequences": 2}, "cannot pause several samples"),
        ((), True, {"num_beams": 2}, "a paused search has one sequence"),
        ((), True, {"min_new_tokens": 0, "max_new_tokens": 3}, "count all the pieces"),
        ((), True, {"max_new_tokens": 2**20}, "rows x beams x new tokens"),
    ],
)
def test_a_call_that_cannot_stream_is_named(shelf, text, has_state, parameters, message):
    stream = open_stream(shelf)
    state = stream.call(PROSE[0], **LIMITS).state if has_state else None
    with pytest.raises(InputError, match=message):
        stream.run(text, state, **LIMITS | parameters)


def test_a_search_that_has_ended_cannot_go_on(shelf):
    stream = open_stream(shelf)
    with pytest.raises(InputError, match="has ended: give a new text"):
        stream.run((), stream.call(PROSE[0], max_new_tokens=2).state)
