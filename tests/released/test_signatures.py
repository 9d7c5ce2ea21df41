"""A bake has the inputs and outputs that were released: no more, and in the same order."""

import onnx
import pytest

import onnxbake
from tests.support.cases.released_cases import FILES
from tests.support.cases.streaming_bundles import path_of

TEXT = ["text STRING 1", "text_utf8 UINT8 2"]
GENERATE_INPUTS = [
    *TEXT,
    *("max_length INT64 1", "max_new_tokens INT64 1", "min_length INT64 1"),
    *("min_new_tokens INT64 1", "num_beams INT64 1", "num_return_sequences INT64 1"),
    *("no_repeat_ngram_size INT64 1", "top_k INT64 1", "temperature FLOAT 1", "top_p FLOAT 1"),
    *("min_p FLOAT 1", "repetition_penalty FLOAT 1", "length_penalty FLOAT 1"),
    *("do_sample INT64 1", "seed INT64 1", "forced_bos_token_id INT64 1"),
    *("suppress_tokens INT64 1", "eos_token_id INT64 1", "stop UINT8 2"),
    *("max_input_length INT64 1", "apply_template INT64 1"),
]
GENERATE_OUTPUTS = [
    *("output STRING 2", "output_utf8 UINT8 3", "output_ids INT64 3", "scores FLOAT 2"),
    *("finish_reason INT64 2", "input_ids INT64 2", "truncated BOOL 1"),
]
ANSWER_INPUTS = [
    *("question STRING 1", "question_utf8 UINT8 2", "context STRING 1", "context_utf8 UINT8 2"),
    *("max_answer_length INT64 1", "handle_impossible_answer INT64 1"),
]
ANSWER_OUTPUTS = [
    *("answer STRING 1", "answer_utf8 UINT8 2", "scores FLOAT 1", "start INT64 1", "end INT64 1"),
]
ENCODERS = {
    "embed": "released-0.2-embed.onnx",
    "rerank": "released-0.2-rerank.onnx",
    "text-classification": "released-0.2-classify.onnx",
    "token-classification": "released-0.2-entities.onnx",
}


def signature(path):
    """The name, element type and rank of each input, and of each output."""

    def described(value):
        tensor = value.type.tensor_type
        element_type = onnx.TensorProto.DataType.Name(tensor.elem_type)
        return f"{value.name} {element_type} {len(tensor.shape.dim)}"

    graph = onnx.load(path).graph
    return list(map(described, graph.input)), list(map(described, graph.output))


@pytest.mark.parametrize("variant", ["t5", "qwen2"])
def test_a_bundle_that_generates(shelf, variant, engine):
    assert signature(shelf.path(variant, engine)) == (GENERATE_INPUTS, GENERATE_OUTPUTS)


def without_strings(*sides):
    return tuple([value for value in side if "STRING" not in value] for side in sides)


def test_a_portable_bundle_lacks_only_the_strings(shelf):
    expected = without_strings(GENERATE_INPUTS, GENERATE_OUTPUTS)
    assert signature(shelf.path("t5", portable=True)) == expected


def test_a_bundle_that_answers_questions(shelf, tmp_path):
    path = onnxbake.bake(shelf.reader("bert"), tmp_path / "answers.onnx")
    assert signature(path) == (ANSWER_INPUTS, ANSWER_OUTPUTS)


def test_a_bundle_that_tokenizes(shelf):
    assert signature(shelf.path("gpt2", task="tokenize")) == (TEXT, ["input_ids INT64 2"])


def without_state(inputs, outputs):
    """The state is opaque. All that is promised is its prefixes, and an output for each input."""
    state = [value for value in inputs if value.startswith("state.")]
    assert state
    assert outputs[-len(state) :] == [f"next_{value}" for value in state]
    return inputs[: -len(state)], outputs[: -len(state)]


def test_a_bundle_with_stream(shelf):
    expected = [*GENERATE_INPUTS, "chunk_tokens INT64 1"], GENERATE_OUTPUTS
    assert without_state(*signature(path_of(shelf, "stream-t5"))) == expected


def test_a_bundle_with_messages(shelf):
    inputs = [*TEXT, "role INT64 1", *GENERATE_INPUTS[len(TEXT) :]]
    assert signature(path_of(shelf, "messages-only")) == (inputs, GENERATE_OUTPUTS)


def test_a_bundle_with_grammar(shelf):
    inputs = [*GENERATE_INPUTS, "choices UINT8 2", "grammar INT32 1"]
    assert signature(shelf.path("t5", "loop", features="grammar")) == (inputs, GENERATE_OUTPUTS)


def test_a_bundle_with_all_three_features(shelf):
    released = without_state(*signature(FILES["released-0.2-chat.onnx"]))
    assert without_state(*signature(path_of(shelf, "chat-portable"))) == without_strings(*released)


@pytest.mark.parametrize("task", ENCODERS)
def test_a_bundle_of_an_encoder(shelf, task):
    assert signature(shelf.encoder_path("bert", task)) == signature(FILES[ENCODERS[task]])
