"""The text of an unfinished answer is a start of the final text, whatever tokens follow."""

import random

import numpy as np
import pytest
import tokenizers
import transformers
from tokenizers import decoders, models

from onnxbake import tensors
from onnxbake.graphs.core.errors import UnsupportedError
from tests.graphs.tokenizer.test_steps import name, source_of
from tests.support.running.traced import traced

WORDS = ["a", "_", "_b_", "##c", "x</w>", " ", " ", ".", "'", "n", "t", "'s", "re", "do not"]
BYTE_LEVEL = ["Ġ", "Ġ", "Ã", "©", "ð", "Ł", "ĺ", "Ģ", "'", "."]
BYTES = [f"<0x{byte}>" for byte in ("20", "41", "C3", "A9", "F0", "9F", "98", "80")]
SKIPPED = "<s>"
LLAMA = [decoders.Replace("_", " "), decoders.ByteFallback(), decoders.Fuse()]
DECODERS = [
    None,
    decoders.Fuse(),
    decoders.ByteLevel(),
    decoders.BPEDecoder("</w>"),
    decoders.WordPiece(),
    decoders.Metaspace("_"),
    decoders.Sequence([*LLAMA, decoders.Strip(" ", 1, 0)]),
    decoders.Sequence([decoders.Fuse(), decoders.Replace("_", " ")]),
]


def backend_with(decoder):
    vocab = {token: n for n, token in enumerate(dict.fromkeys([*WORDS, *BYTE_LEVEL, *BYTES]))}
    backend = tokenizers.Tokenizer(models.WordPiece(vocab, unk_token="a"))
    backend.add_special_tokens([SKIPPED])
    if decoder:
        backend.decoder = decoder
    return backend


def graph_of(source):
    """Returns a function from rows of ids, and whether they are unfinished, to their texts."""
    tokenizer = source.compile()
    run = traced(lambda ids, flag: [tokenizer.decode(ids, flag[0])], ("INT64", 2), ("BOOL", 1))
    return lambda ids, flag: tensors.from_utf8_rows(run(ids, np.array([flag]))[0])


@pytest.mark.parametrize("cleans_up", [False, True])
@pytest.mark.parametrize("decoder", DECODERS, ids=lambda decoder: decoder and name(decoder))
def test_later_tokens_only_add_to_the_text(decoder, cleans_up):
    backend, chance = backend_with(decoder), random.Random(0)
    reference = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, clean_up_tokenization_spaces=cleans_up
    )
    source = source_of(backend)
    source.reference.clean_up_tokenization_spaces = cleans_up
    decode = graph_of(source)
    pools = [WORDS, WORDS[5:], BYTE_LEVEL, [*BYTES, SKIPPED, "a"]]
    rows = [chance.choices(chance.choice(pools), k=7) for _ in range(1500)]
    ids = np.array([list(map(backend.token_to_id, row)) for row in rows])
    final = reference.batch_decode(ids.tolist(), skip_special_tokens=True)
    assert decode(ids, False) == final
    for length in range(1, 8):
        for start, whole in zip(decode(ids[:, :length], True), final, strict=True):
            assert whole.startswith(start)

    # After a plain letter, nothing is left to wait for.
    ended = np.pad(ids, [(0, 0), (0, 1)], constant_values=backend.token_to_id("a"))
    assert decode(ended, True) == decode(ended, False)


@pytest.mark.parametrize("step", [decoders.Replace("ab", ""), decoders.WordPiece()], ids=name)
def test_a_pattern_that_may_span_tokens_is_refused(step):
    source = source_of(backend_with(decoders.Sequence([decoders.Fuse(), step])))
    with pytest.raises(UnsupportedError, match=r"applies \w+ to the joined tokens"):
        graph_of(source)
