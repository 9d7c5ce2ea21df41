"""Each context of attention, on its own: against PyTorch, and bit for bit against itself."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from onnxbake.graphs.core.functions import arange, full, scalar
from onnxbake.graphs.description.transformer import Attention, Heads, Rotary, Weight
from onnxbake.graphs.kv_cache import CacheShape, KVCache
from onnxbake.graphs.layers.attention.context import Projections
from onnxbake.graphs.layers.attention.encoder_decoder import EncoderDecoderContext
from onnxbake.graphs.layers.attention.layout import StepTokens
from onnxbake.graphs.layers.attention.operators import (
    AttentionOperators,
    FusedAttentionOperators,
    rotary_turns,
)
from onnxbake.graphs.layers.attention.packed import QUERY_BLOCK, PackedContext
from onnxbake.graphs.layers.attention.prompt import PromptCache, PromptContext, in_step_layout
from onnxbake.graphs.layers.attention.step import StepContext
from onnxbake.graphs.model import Rows
from onnxbake.graphs.state import State
from tests.support.running.traced import traced

pytestmark = pytest.mark.oldest

SIZE = 64
LENGTHS = [4, QUERY_BLOCK - 4, QUERY_BLOCK, QUERY_BLOCK + 4, 3 * QUERY_BLOCK + 8]
LONGEST = max(LENGTHS)
RANDOM = np.random.default_rng(0)
BIAS = RANDOM.standard_normal((2 * LONGEST + 1, 4), np.float32)
"""Unlike T5's, it differs at every offset, so a bias in the wrong place always shows."""

_PLAIN = Attention(
    heads=Heads(4, 2, SIZE, scale=1.0), **dict.fromkeys(["norm", "query", "key", "value", "output"])
)
PARTS = {
    "grouped": _PLAIN,
    "biased": replace(
        _PLAIN, heads=Heads(4, 4, SIZE, 1.0), relative_bias=Weight("bias", BIAS.shape, lambda: BIAS)
    ),
    "window and cap": replace(_PLAIN, window=7, soft_cap=1.5),
    "wide": replace(_PLAIN, heads=Heads(2, 1, 256, 1.0)),
}
each_part = pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
each_kind = pytest.mark.parametrize(
    "operators", [AttentionOperators(), FusedAttentionOperators()], ids=["standard", "fused"]
)


def random_projections(part, texts, length):
    width = (part.heads.count + 2 * part.heads.key_value_count) * part.heads.size
    return RANDOM.standard_normal((texts, length, width), np.float32) / 4


def split(part, packed):
    """Return query, key and value of `packed` [..., time, width] as [..., heads, time, size]."""
    heads = torch.tensor(packed).unflatten(-1, (-1, part.heads.size)).transpose(-3, -2)
    return heads.split([part.heads.count, *[part.heads.key_value_count] * 2], dim=-3)


def in_torch(part, packed, causal):
    """Return the self-attention of one text, whose projections are `packed` [time, width]."""
    query, *key_value = split(part, packed)
    key, value = (x.repeat_interleave(part.heads.group_size, 0) for x in key_value)
    scores = query @ key.mT
    if part.soft_cap:
        scores = (scores / part.soft_cap).tanh() * part.soft_cap
    offsets = torch.arange(len(packed)) - torch.arange(len(packed))[:, None]
    if part.relative_bias:
        scores += torch.tensor(BIAS)[LONGEST + offsets].permute(2, 0, 1)
    is_hidden = (causal & (offsets > 0)) | (offsets.abs() >= (part.window or LONGEST))
    weights = scores.masked_fill(is_hidden, -torch.inf).softmax(-1)
    return (weights @ value).transpose(0, 1).flatten(1).numpy()


def state_of(part, prompt, prompt_lengths):
    shape = CacheShape(part.heads.key_value_count, part.heads.size)
    cache = KVCache.empty(prompt_lengths.size(), shape).with_prompt(prompt)
    return State([cache], cache.lengths, [prompt_lengths])


def keys_and_values(part, packed):
    return [x.contiguous().numpy() for x in split(part, packed)[1:]]


@each_kind
@each_part
def test_an_encoder_equals_torch_and_has_the_same_bits_in_any_batch(operators, part):
    def attend(packed, lengths):
        width = packed.size(1)
        context = PackedContext(width[None], False, visible=arange(width) < lengths[:, None])
        return [context.attend(operators, 0, Projections(packed, packed), part)]

    run = traced(attend, ("FLOAT", 3), ("INT64", 1))
    packed = random_projections(part, len(LENGTHS), LONGEST)
    (together,) = run(packed, np.array(LENGTHS))
    for row, length in enumerate(LENGTHS):
        ((alone,),) = run(packed[row : row + 1, :length], np.array([length]))
        np.testing.assert_allclose(alone, in_torch(part, packed[row, :length], False), atol=1e-5)
        np.testing.assert_array_equal(together[row, :length], alone)


@each_kind
@pytest.mark.parametrize(
    "part", [*PARTS.values(), replace(_PLAIN, heads=Heads(4, 4, 32, 1.0))], ids=[*PARTS, "flash"]
)
@pytest.mark.parametrize("causal", [False, True])
def test_a_lone_text_equals_torch_and_has_the_bits_that_it_has_in_a_pack(operators, part, causal):
    def attend(packed, lengths):
        context = PackedContext(lengths, causal)
        return [context.attend(operators, 0, Projections(packed, packed), part)]

    run = traced(attend, ("FLOAT", 3), ("INT64", 1), threads=2)
    lengths = np.array([QUERY_BLOCK + 1, QUERY_BLOCK, 13, 13, 13, 2, 1, 1])
    packed = random_projections(part, 1, lengths.sum())
    (together,) = run(packed, lengths)
    for stop, length in zip(lengths.cumsum(), lengths, strict=True):
        text = packed[:, stop - length : stop]
        ((alone,),) = run(text, np.array([length]))
        np.testing.assert_allclose(alone, in_torch(part, text[0], causal), atol=1e-5)
        np.testing.assert_array_equal(together[0, stop - length : stop], alone)


@each_kind
@each_part
def test_a_chunk_of_a_prompt_equals_torch_and_extends_the_cache(operators, part):
    def attend(packed, key, value):
        context = PromptContext(packed, [PromptCache(key, value)], key.size(2), full([2], 28))
        result = context.attend(operators, 0, Projections(packed, packed), part)
        return [result, *context.layers[0].tensors]

    run = traced(attend, ("FLOAT", 3), ("FLOAT", 4), ("FLOAT", 4))
    packed = random_projections(part, 2, 28)
    for start in (0, 16):
        found, *cache = run(packed[:, start:], *keys_and_values(part, packed[:, :start]))
        np.testing.assert_allclose(found[1], in_torch(part, packed[1], True)[start:], atol=1e-5)
        first = max(start - 8, 0) if part.window else 0  # A window keeps a multiple of 4 keys.
        np.testing.assert_array_equal(cache, keys_and_values(part, packed[:, first:]))


@each_kind
@each_part
def test_a_token_of_a_prompt_has_the_same_bits_in_any_chunk(operators, part):
    part = replace(part, window=None)  # With a window, chunks always start at the same places.

    def attend(packed, key, value):
        context = PromptContext(packed, [PromptCache(key, value)], key.size(2), full([1], 400))
        return [context.attend(operators, 0, Projections(packed, packed), part)]

    run = traced(attend, ("FLOAT", 3), ("FLOAT", 4), ("FLOAT", 4), threads=8)
    packed = random_projections(part, 1, 400)
    long, short = (
        run(packed[:, start:], *keys_and_values(part, packed[:, :start]))[0] for start in (272, 392)
    )
    np.testing.assert_array_equal(long[:, -8:], short)


def stepper(operators, part, has_prompt):
    """Return a function that runs a step for `texts` of `packed`, which have `prompts` tokens.

    It feeds each text its `counts` tokens after its `times` generated ones. The cache that it
    starts from has all the texts, and junk after their `times`, so the step must drop both.
    """

    def attend(new, ids, key, value, times, texts, prompt_key, prompt_value, lengths):
        state = state_of(part, *in_step_layout([PromptCache(prompt_key, prompt_value)]), lengths)
        state = state.restore([key, value], times * 0 + key.size(2)).keep(texts, times[texts])
        tokens = StepTokens(ids, lambda count: count + 1)
        kind = StepContext if has_prompt else EncoderDecoderContext
        context = kind(tokens, state, Rows(texts, lengths.size(), scalar(1)))
        return [
            context.attend(operators, 0, Projections(new, new), part),
            *context.layers[0].tensors,
        ]

    cache, vector = [("FLOAT", 4)] * 2, ("INT64", 1)
    inputs = ("FLOAT", 3), ("INT64", 2), *cache, vector, vector, *cache, vector
    run = traced(attend, *inputs, threads=8)  # With more threads than heads, a matmul is divided.

    def step(packed, prompts, texts, times, counts):
        """Returns the results of each of the `texts`."""
        own = [row[at:] for row, at in zip(packed, prompts, strict=True)]
        stored = np.full((len(own), max(times) // 4 * 4 + 8, packed.shape[2]), 9, np.float32)
        for row, time in enumerate(times):
            stored[row, :time] = own[row][:time]
        new = np.concatenate([own[n][times[n] : times[n] + counts[n]] for n in texts])
        result, *cache = run(
            np.concatenate([new, new[-1:]])[:, None],
            np.where(np.arange(max(counts[texts])) < counts[texts, None], 0, -1),
            *keys_and_values(part, stored),
            times,
            np.array(texts),
            *keys_and_values(part, packed[:, : max(prompts) + 1]),
            prompts,
        )
        for row, n in enumerate(texts):
            length = times[n] + counts[n]
            expected = keys_and_values(part, own[n][:length])
            np.testing.assert_array_equal([x[row, :, :length] for x in cache], expected)
        return np.split(result[:-1, 0], counts[texts].cumsum()[:-1])

    return step


@each_kind
@each_part
@pytest.mark.parametrize("has_prompt", [True, False])
def test_a_step_equals_torch_and_has_the_same_bits_in_any_batch_or_draft(
    operators, part, has_prompt
):
    if not has_prompt:  # A model with an encoder has a key head for each query head.
        part = replace(part, heads=replace(part.heads, key_value_count=part.heads.count))
    else:  # A prompt's window moves with its chunks, which test_derived.py covers.
        part = replace(part, window=None, relative_bias=None)
    step, packed = stepper(operators, part, has_prompt), random_projections(part, 3, LONGEST)
    random = np.random.default_rng(1)
    for time in (0, 1, 6, 15, 59, 250, 300, 700):
        times, counts = np.array([random.integers(750), 3, time]), random.integers(2, 13, 3)
        prompts = random.choice([0, 3, 16, 300, 450], 3, replace=False)
        prompts = np.minimum(prompts, LONGEST - times - 13) * has_prompt
        _, together = step(packed, prompts, [0, 2], times, counts)
        expected = in_torch(part, packed[2, : prompts[2] + time + counts[2]], True)[-counts[2] :]
        np.testing.assert_allclose(together, expected, atol=1e-5)
        for token in range(counts[2]):
            ((alone,),) = step(packed[2:], prompts[2:], [0], times[2:] + token, np.array([1]))
            np.testing.assert_array_equal(alone, together[token])


@each_kind
def test_cross_attention_has_the_same_bits_in_any_batch_or_draft(operators):
    part = replace(_PLAIN, heads=Heads(4, 4, SIZE, 1.0))

    def attend(query, key, value, lengths):
        rows = Rows(arange(lengths.size()), lengths.size(), scalar(1))
        tokens = StepTokens(full([query.size(0), query.size(1)], 0), None)
        context = EncoderDecoderContext(tokens, state_of(part, [key, value], lengths), rows)
        result = context.attend_to_encoder(operators, 0, query.reshape(-1, 1, 4 * SIZE), part)
        return [result.reshape(query.size(0), -1, 4 * SIZE)]

    run = traced(attend, ("FLOAT", 3), ("FLOAT", 4), ("FLOAT", 4), ("INT64", 1), threads=8)
    packed, lengths = random_projections(part, 3, LONGEST), np.array([LONGEST, 5, 700])
    query = packed[:, :12, : 4 * SIZE]
    (together,) = run(query, *keys_and_values(part, packed), lengths)
    np.testing.assert_allclose(together[2], in_torch(part, packed[2, :700], False)[:12], atol=1e-5)
    for count in (1, 12):
        (alone,) = run(query[2:, :count], *keys_and_values(part, packed[2:, :700]), lengths[2:])
        np.testing.assert_array_equal(alone[0], together[2, :count])


@each_kind
@pytest.mark.parametrize("size", [12, 64, 100])
def test_a_rotary_embedding_has_the_same_bits_in_any_batch_or_draft(operators, size):
    rotary = Rotary(np.geomspace(1, 1e-4, size // 2, dtype=np.float32))

    def rotate(x, at):
        turns = rotary_turns(rotary, at, at)
        return [operators.apply_rotary(x, turns, rotary, Heads(2, 0, size, 1.0))]

    run = traced(rotate, ("FLOAT", 3), ("INT64", 2))
    x, positions = RANDOM.standard_normal((1, 600, 2 * size), np.float32), np.arange(600)[None]
    alone = [run(x[:, [at]], positions[:, [at]])[0] for at in range(600)]
    np.testing.assert_array_equal(np.concatenate(alone, axis=1), run(x, positions)[0])
