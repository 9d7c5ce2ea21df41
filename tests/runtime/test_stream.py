"""`Bundle.stream`, and the other calls on a bundle that can stream."""

import itertools
import tracemalloc
import weakref

import pytest

import onnxbake
from onnxbake.chat import paused_search
from tests.support.cases.streaming_bundles import bundle_of, record_calls
from tests.support.inputs.texts import PROSE

FIFTY = {"min_new_tokens": 50, "max_new_tokens": 50}
LONG = {"min_new_tokens": 30, "max_new_tokens": 30}


@pytest.fixture
def bundle(shelf):
    return bundle_of(shelf, "stream-t5")


@pytest.mark.parametrize(
    "parameters",
    [{"top_p": 0.9, "seed": 3, "chunk_tokens": 2}, {"stop": "th"}, {"num_beams": 3}],
    ids=str,
)
def test_the_result_is_that_of_run(bundle, parameters):
    stream = bundle.stream(PROSE[0], **LONG, **parameters)
    with pytest.raises(onnxbake.OnnxbakeError, match="not read to its end"):
        _ = stream.result
    pieces = list(stream)
    ((whole,),) = bundle.run(PROSE[0], **LONG, **parameters | {"chunk_tokens": None})
    assert ("".join(pieces), stream.result) == (whole.output, whole)
    assert (len(pieces) == 1) == ("num_beams" in parameters)
    assert list(stream) == []


@pytest.mark.parametrize(
    ("call_seconds", "given", "expected"),
    [
        (0.3, None, [1, 1, 1, 1]),
        (0.06, None, [1, 2, 5, 12]),
        (0, None, [1, 16, 16, 16]),
        (0.3, 3, [3, 3, 3, 3]),
    ],
)
def test_chunks_follow_the_pace_unless_given(bundle, monkeypatch, call_seconds, given, expected):
    clock = itertools.count(0, call_seconds * 0.999)
    monkeypatch.setattr(paused_search, "perf_counter", lambda: next(clock))
    calls = record_calls(monkeypatch)
    list(bundle.stream(PROSE[0], top_k=0, temperature=9.0, chunk_tokens=given, **FIFTY))
    assert [inputs["chunk_tokens"].item() for inputs, _ in calls[:4]] == expected


def test_a_long_prompt_pauses_less_often():
    sizes = [paused_search.next_chunk_tokens(1, prompt, 9.0) for prompt in (0, 200, 1000, 9000)]
    assert sizes == [1, 3, 15, 16]


def test_each_stream_draws_one_seed(bundle, monkeypatch):
    calls = record_calls(monkeypatch)
    for _ in range(2):
        list(bundle.stream("a", top_p=0.9, chunk_tokens=10, **LONG))
    seeds = [inputs["seed"].item() for inputs, _ in calls]
    assert len(seeds) > 2 == len(set(seeds))


@pytest.mark.oldest
def test_the_state_is_not_copied_to_the_heap(bundle):
    """NumPy reports the arrays that it allocates to `tracemalloc`, and ONNX Runtime does not."""
    stream = bundle.stream("a " * 500, max_input_length=2000, chunk_tokens=1, **LONG)
    size = sum(tensor.nbytes for tensor in stream._search.state.values())
    tracemalloc.start()
    try:
        list(itertools.islice(stream, 4))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size / 5


@pytest.mark.parametrize("end", [list, onnxbake.Stream.close])
def test_an_ended_stream_holds_no_state(bundle, end):
    stream = bundle.stream(PROSE[0], **LONG)
    search = weakref.ref(stream._search)
    end(stream)
    assert search() is None
    assert list(stream) == []


@pytest.mark.parametrize("chunk_tokens", [1, 100])
def test_a_cancelled_stream_raises_once_and_has_no_result(bundle, chunk_tokens):
    cancellation = onnxbake.Cancellation()
    stream = bundle.stream(PROSE[0], cancellation=cancellation, chunk_tokens=chunk_tokens, **LONG)
    next(stream)
    cancellation.cancel()
    with pytest.raises(onnxbake.CancelledError):
        next(stream)
    assert list(stream) == []
    with pytest.raises(onnxbake.OnnxbakeError, match="no result"):
        _ = stream.result
    with pytest.raises(onnxbake.CancelledError):
        bundle.stream("a", cancellation=cancellation)


def test_truncation_is_warned_about_once_at_the_callers_line(bundle):
    with pytest.warns(onnxbake.TruncationWarning, match="only a part of the text") as caught:
        stream = bundle.stream(PROSE[0], max_input_length=4, **LONG)
        list(stream)
    assert [warning.filename for warning in caught] == [__file__]
    assert stream.result.truncated


@pytest.mark.parametrize(
    ("text", "parameters", "message"),
    [
        (["a", "b"], {}, "one text at a time"),
        (None, {}, "one text at a time"),
        ("a", {"top_p": 2}, "top_p must be from 0 to 1"),
        ("a", {"role": [1]}, "role is not a parameter"),
        ("a", {"state.status": [1]}, "state.status is not a parameter"),
    ],
)
def test_a_bad_argument_raises_before_the_first_piece(bundle, text, parameters, message):
    with pytest.raises(onnxbake.InputError, match=message):
        bundle.stream(text, **parameters)


def test_a_baked_num_return_sequences_is_refused_too(bundle, monkeypatch):
    monkeypatch.setitem(bundle.metadata["defaults"], "num_return_sequences", 2)
    with pytest.raises(onnxbake.InputError, match="set num_return_sequences to 1"):
        bundle.stream("a")
    assert list(bundle.stream(PROSE[0], num_return_sequences=1, max_new_tokens=2))


def test_a_plain_bundle_names_the_flags(shelf):
    plain = shelf.bundle("t5", search="loop")
    with pytest.raises(onnxbake.BundleError, match=r"--with stream$"):
        plain.stream("a")
    with pytest.raises(onnxbake.BundleError, match=r"--with messages,stream$"):
        plain.stream([{"role": "user", "content": "a"}])


def test_run_is_as_on_a_plain_bundle_and_fetches_no_state(shelf, bundle, monkeypatch):
    plain, calls = shelf.bundle("t5", search="loop"), record_calls(monkeypatch)
    beams = {"num_beams": 2, "num_return_sequences": 2, "max_new_tokens": 6}
    assert bundle.generate(PROSE[:3], **beams) == plain.generate(PROSE[:3], **beams)
    assert calls[0][1].keys() == calls[1][1].keys()
    assert bundle.parameters == [*plain.parameters, "chunk_tokens"]
