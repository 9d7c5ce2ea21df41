"""Offsets and pairs, which question answering needs."""

import pytest
from tokenizers import processors

from onnxbake import tensors
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tokenizers.source import SourceTokenizer
from tests.support.inputs.texts import TEXTS, generated_texts
from tests.support.running.traced import traced

SAMPLE = [*TEXTS, *generated_texts(1000)]


@pytest.mark.parametrize(
    ("model", "post_processor"),
    [
        ("google-bert/bert-base-uncased", None),
        ("deepset/bert-base-cased-squad2", None),
        (
            "deepset/bert-base-cased-squad2",
            processors.BertProcessing(("[SEP]", 102), ("[CLS]", 101)),
        ),
        ("facebook/bart-large-cnn", None),
        ("openai-community/gpt2", processors.ByteLevel(trim_offsets=True)),
    ],
)
def test_pairs_with_type_ids_offsets_and_words(model, post_processor):
    source = SourceTokenizer.load(Checkpoint.find(model))
    backend = source.reference.backend_tokenizer
    backend.post_processor = post_processor or backend.post_processor
    graph = source.compile()

    def pair(*texts):
        return graph.apply_template(*(graph.encode_with_offsets(rows, "text") for rows in texts))

    sides = SAMPLE, SAMPLE[::-1]
    columns = traced(pair, ("UINT8", 2), ("UINT8", 2))(*(tensors.to_utf8("", s) for s in sides))
    wrong = []
    for texts, *found in zip(zip(*sides, strict=True), *columns, strict=True):
        expected = backend.encode(*texts)
        which = [-1 if number is None else number for number in expected.sequence_ids]
        offsets = [[span[side] for span in expected.offsets] for side in (0, 1)]
        words = [-1 if number is None else number for number in expected.word_ids]
        rows = [row[found[0] >= 0].tolist() for row in found]
        if rows != [expected.ids, expected.type_ids, which, *offsets, words]:
            wrong.append(texts)
    assert wrong == []
