"""A real model at int4 on the oldest ONNX Runtime. Tiny matrices hide faults of its kernels."""

import re

import pytest

import onnxbake

TRANSLATIONS = {
    "The house is wonderful.": "Das Haus ist wunderbar.",
    "Good morning.": "Gute[nr] Morgen.",  # At fp32, these two have chances of 48% and 41%.
    "The book is on the table.": "Das Buch (ist|liegt|steht) auf dem Tisch.",
}


@pytest.mark.floors
def test_t5_translates_at_int4_and_alike_in_any_batch(tmp_path):
    options = {"precision": "int4", "preset": "translation_en_to_de"}
    path = onnxbake.bake("google-t5/t5-small", tmp_path / "t5.onnx", **options)
    bundle, texts = onnxbake.Bundle(path, threads=1), list(TRANSLATIONS)
    for beams in (1, 4):
        rows = bundle.run(texts, num_beams=beams)
        assert rows == [bundle.run(text, num_beams=beams)[0] for text in texts]
        for (result,), pattern in zip(rows, TRANSLATIONS.values(), strict=True):
            assert re.fullmatch(pattern, result.output)
