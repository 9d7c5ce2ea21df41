"""Each context of attention, on its own: against PyTorch, and bit for bit against itself."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from onnxbake.graphs.core.functions import arange, full, scalar
from onnxbake.graphs.description.transformer import Attention, Heads, Rotary, Weight
from onnxbake.graphs.layers.attention.context import Projections, TextKeys
from onnxbake.graphs.layers.attention.encoder import QUERY_BLOCK, EncoderContext
from onnxbake.graphs.layers.attention.encoder_decoder import EncoderDecoderContext
from onnxbake.graphs.layers.attention.operators import (
    AttentionOperators,
    FusedAttentionOperators,
    rotary_turns,
)
from onnxbake.graphs.layers.attention.prompt import PromptContext
from onnxbake.graphs.layers.attention.step import StepContext
from onnxbake.graphs.model import Rows
from onnxbake.graphs.state import CacheShape, KVCache, State
from tests.support.traced import traced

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


def state_of(part, key, value, length):
    shape = CacheShape(part.heads.key_value_count, part.heads.size)
    return State([KVCache(key, value, shape)], length, [])


def keys_and_values(part, packed):
    return [x.contiguous().numpy() for x in split(part, packed)[1:]]


@each_kind
@each_part
def test_an_encoder_equals_torch_and_has_the_same_bits_in_any_batch(operators, part):
    def attend(packed, lengths):
        context = EncoderContext(arange(packed.size(1)) < lengths[:, None])
        return [context.attend(operators, 0, Projections(packed, packed), part)]

    run = traced(attend, ("FLOAT", 3), ("INT64", 1))
    packed = random_projections(part, len(LENGTHS), LONGEST)
    (together,) = run(packed, np.array(LENGTHS))
    for row, length in enumerate(LENGTHS):
        ((alone,),) = run(packed[row : row + 1, :length], np.array([length]))
        np.testing.assert_allclose(alone, in_torch(part, packed[row, :length], False), atol=1e-5)
        np.testing.assert_array_equal(together[row, :length], alone)


@each_kind
@each_part
def test_a_chunk_of_a_prompt_equals_torch_and_extends_the_cache(operators, part):
    def attend(packed, key, value):
        context = PromptContext(packed, state_of(part, key, value, key.size(2)), full([2], 28))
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
        context = PromptContext(packed, state_of(part, key, value, key.size(2)), full([1], 400))
        return [context.attend(operators, 0, Projections(packed, packed), part)]

    run = traced(attend, ("FLOAT", 3), ("FLOAT", 4), ("FLOAT", 4), threads=8)
    packed = random_projections(part, 1, 400)
    long, short = (
        run(packed[:, start:], *keys_and_values(part, packed[:, :start]))[0] for start in (272, 392)
    )
    np.testing.assert_array_equal(long[:, -8:], short)


def stepper(operators, part, has_prompt):
    """Return a function that runs a step for `texts` of `packed`, which have `prompts` tokens.

    It feeds the `count` tokens after the `time` generated ones. The cache that it starts from has
    all the texts, and junk after `time`, so the step must both select and truncate it.
    """

    def attend(packed, key, value, time, texts, prompt_key, prompt_value, lengths):
        state = state_of(part, key, value, time).select(texts)
        prompt = TextKeys.of_prompts(lengths, [[prompt_key, prompt_value]])
        kind = StepContext if has_prompt else EncoderDecoderContext
        context = kind(packed, state, Rows(texts, lengths.size(), scalar(1)), prompt)
        result = context.attend(operators, 0, Projections(packed, packed), part)
        return [result, *context.layers[0].tensors]

    cache = [("FLOAT", 4)] * 2
    inputs = ("FLOAT", 3), *cache, ("INT64", 0), ("INT64", 1), *cache, ("INT64", 1)
    run = traced(attend, *inputs, threads=8)  # With more threads than heads, a matmul is divided.

    def step(packed, prompts, texts, time, count):
        own = np.stack([row[at : at + time + 12] for row, at in zip(packed, prompts, strict=True)])
        result, *cache = run(
            own[texts, time : time + count],
            *keys_and_values(part, np.concatenate([own[:, :time], own[:, :5] + 9], axis=1)),
            np.array(time),
            np.array(texts),
            *keys_and_values(part, packed[:, : max(prompts) + 1]),
            np.array(prompts),
        )
        expected = keys_and_values(part, own[texts, : time + count])
        np.testing.assert_array_equal([x[:, :, : time + count] for x in cache], expected)
        return result

    return step


@each_kind
@each_part
@pytest.mark.parametrize("has_prompt", [True, False])
def test_a_step_equals_torch_and_has_the_same_bits_in_any_batch_or_draft(
    operators, part, has_prompt
):
    if not has_prompt:  # A model with an encoder has a key head for each query head.
        part = replace(part, heads=replace(part.heads, key_value_count=part.heads.count))
    elif part.window:  # A prompt's window moves with its chunks, which test_derived.py covers.
        part = replace(part, window=None)
    step, packed = stepper(operators, part, has_prompt), random_projections(part, 3, LONGEST)
    random = np.random.default_rng(1)
    for time in (0, 1, 6, 15, 59, 250, 300, 700):
        prompts, count = (
            random.choice([0, 3, 16, 300, 450], 3, replace=False),
            random.integers(2, 13),
        )
        prompts = np.minimum(prompts, LONGEST - time - 13) * has_prompt
        together = step(packed, prompts, [0, 2], time, count)
        expected = in_torch(part, packed[2, : prompts[2] + time + count], True)[-count:]
        np.testing.assert_allclose(together[1], expected, atol=1e-5)
        for token in range(count):
            alone = step(packed[2:], prompts[2:], [0], time + token, 1)
            np.testing.assert_array_equal(alone[0, 0], together[1, token])


@each_kind
def test_cross_attention_has_the_same_bits_in_any_batch_or_draft(operators):
    part = replace(_PLAIN, heads=Heads(4, 4, SIZE, 1.0))

    def attend(query, key, value, lengths):
        rows = Rows(arange(lengths.size()), lengths.size(), scalar(1))
        state, encoded = state_of(part, key, value, scalar(0)), TextKeys(lengths, [key, value])
        context = EncoderDecoderContext(query, state, rows, encoded)
        return [context.attend_to_encoder(operators, 0, query, part)]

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
