"""Runs a model at fp32 on the passages, and measures the input of each quantized matmul.

The model is traced by the code that traces it for a bundle, with the same folds. So each weight has
the name, and each input the basis, that it will have there.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.resources import files
from itertools import chain

import numpy as np
import onnx_ir as ir

from onnxbake.builders.calibration.segments import Tensor, run_in_segments
from onnxbake.builders.checkpoint.config import read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import FLOAT, INT64, Array, call_contrib, constant
from onnxbake.graphs.core.functions import full, where
from onnxbake.graphs.core.signature import add_input
from onnxbake.graphs.description.encoder import Encoder
from onnxbake.graphs.description.transformer import (
    Attention,
    FeedForward,
    Floats,
    Linear,
    Mixer,
    Stack,
    Transformer,
    Weight,
)
from onnxbake.graphs.layers.attention.context import Context
from onnxbake.graphs.layers.attention.operators import MASKED
from onnxbake.graphs.layers.attention.packed import PackedContext
from onnxbake.graphs.layers.fused import FusedLayers
from onnxbake.graphs.layers.quantization.feedback import TINY, input_moments
from onnxbake.graphs.layers.quantization.fixed_scales import FixedScale, fixed_scale
from onnxbake.graphs.layers.quantization.folding import can_rotate_residual
from onnxbake.graphs.layers.quantization.fused_matmul import FusedMatMuls
from onnxbake.graphs.layers.quantization.matmul import MeasuredInput
from onnxbake.graphs.layers.quantization.quantize import (
    FOLDED_ROTATION,
    hadamard_matrix,
    hadamard_rotate,
)
from onnxbake.graphs.layers.recurrent import recur, state_shapes
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.models.transformer.stack import StackRunner

_PASSAGE_TOKENS = 128
"""Each passage is cut to this length, so that none outweighs the others."""

_MAX_NOISE_GAIN = 4.0
"""A model with a higher `_Recorder.noise_gain` rotates its inputs at run time instead.

t5-small has 1.8, SmolLM2-1.7B 2.4 and SmolLM2-135M 3.1. No model above that was measured.
"""


def calibrated(
    layers: Layers, model: Transformer | Encoder, checkpoint: Checkpoint, options: Options
) -> Layers:
    """Return `layers` with the measurements of `model`, if their precision has a use for them.

    int4 always has. int8 has if they let the residual stream stay rotated, or else in an `Encoder`,
    where they equalize the inputs of the 8-bit matmuls, and offer a fixed scale for each.
    """
    stacks = [model.stack] if isinstance(model, Encoder) else [model.encoder, model.decoder]
    if not any(stack and stack.blocks for stack in stacks):
        return layers  # Static embeddings have no matmul.
    fixes_scales = layers.precision.matrices < 32 and isinstance(model, Encoder)
    precisions = [layers.precision] if layers.precision.matrices == 4 or fixes_scales else []
    if layers.precision.matrices < 32 and all(map(can_rotate_residual, filter(None, stacks))):
        precisions.insert(0, replace(layers.precision, rotates_residual=True))
    for precision in precisions:
        options.report(f"Measuring {checkpoint.name} on a short text")
        recorder = _Recorder(fixes_scales=fixes_scales and not precision.rotates_residual)
        with trace.model_graph("calibration") as graph:
            _trace(model, partial(_Reader, precision, False, recorder), checkpoint, options)
        measured, fixed = recorder.run(graph)
        if not precision.rotates_residual or recorder.noise_gain(measured) <= _MAX_NOISE_GAIN:
            matmuls = replace(layers.matmuls, measured=measured, fixed=fixed)
            return replace(layers, precision=precision, matmuls=matmuls)
    return layers


def _trace(
    model: Transformer | Encoder,
    reader: Callable[[list[list[int]]], "_Reader"],
    checkpoint: Checkpoint,
    options: Options,
) -> None:
    tokenizer = SourceTokenizer.load(checkpoint, options.source_lang)
    passages = _passages(tokenizer, min(model.max_positions or _PASSAGE_TOKENS, _PASSAGE_TOKENS))
    if isinstance(model, Encoder):
        encoded = reader(passages).run(model.stack, model.is_causal)
        if decoder := model.decoder:
            shifted = [[decoder.start_token_id, *ids[:-1]] for ids in passages]
            reader(shifted).run(decoder.stack, is_causal=True, encoded=encoded)
    elif model.encoder is None:
        reader(passages).run(model.decoder, is_causal=True)
    else:
        encoded = reader(passages).run(model.encoder, is_causal=False)
        # Such a decoder starts from a token of its own, which draws much of its attention.
        start = read_config(checkpoint).get("decoder_start_token_id")
        targets = [[start, *ids[:-1]] for ids in passages] if isinstance(start, int) else passages
        reader(targets).run(model.decoder, is_causal=True, encoded=encoded)


def _passages(tokenizer: SourceTokenizer, length: int) -> list[list[int]]:
    """Return each passage's ids. A cut one keeps its last token, which may be a special one."""
    text = files(__package__).joinpath("passages.txt").read_text("utf-8")
    encoded = (tokenizer.encode(passage) for passage in text.strip().split("\n\n"))
    return [ids[:-1][: length - 1] + ids[-1:] for ids in encoded if ids]


@dataclass(frozen=True, eq=False)
class _Recorder(FusedMatMuls):
    """Multiplies at fp32 by weights that are inputs of the graph, and notes what it multiplied."""

    feeds: dict[ir.Value, Callable[[], Tensor]] = field(default_factory=dict)
    inputs: dict[str, ir.Value] = field(default_factory=dict)
    """The `x` of each quantized weight, by the weight's name."""

    normalized: set[str] = field(default_factory=set)
    """The names of the weights that read a rotated residual stream."""

    column_sizes: dict[str, Floats] = field(default_factory=dict)
    """The root mean square of each column of those weights, before their rotation."""

    fixes_scales: bool = False
    candidates: dict[str, tuple[ir.Value, Linear]] = field(default_factory=dict)
    """The layers that may get a fixed scale, each with its input, by the name of its weight."""

    def __call__(self, x: Array, weight: Weight, bits: int) -> Array:
        def read() -> Floats:
            values = weight.read()
            if weight.name in self.normalized:
                some_rows = hadamard_rotate(values[:: len(values) // 512 + 1], FOLDED_ROTATION)
                self.column_sizes[weight.name] = np.sqrt(np.square(some_rows).mean(0))
            return values

        if bits < 32:
            self.inputs[weight.name] = x.value
        return call_contrib("FusedMatMul", x, self.fed(read), transB=1)[0].declare(FLOAT, 3)

    def run(self, graph: ir.Graph) -> tuple[dict[str, MeasuredInput], dict[str, FixedScale]]:
        wanted = {*self.inputs.values(), *(value for value, _ in self.candidates.values())}
        by_value, fixed = {}, {}
        for value, (x,) in run_in_segments(graph, self.feeds, wanted):
            by_value[value] = MeasuredInput(input_moments(x), float(np.abs(x).max() + TINY))
            for name, (its_input, linear) in self.candidates.items():
                if its_input is value and (scale := fixed_scale(x, linear)):
                    fixed[name] = scale
        return {name: by_value[value] for name, value in self.inputs.items()}, fixed

    def noise_gain(self, measured: Mapping[str, MeasuredInput]) -> float:
        """Return by what factor a rotated residual stream magnifies squared errors, on average.

        The rotation spreads an error evenly over all channels, however small their inputs are and
        however large their weights. The factor is over the best scaling of each channel.
        """
        gains = []
        for name in sorted(self.column_sizes.keys() & measured.keys()):
            columns, moments = self.column_sizes[name], measured[name].moments
            matrix = hadamard_matrix(len(columns), FOLDED_ROTATION)
            squares = np.abs(np.einsum("bii->bi", matrix @ moments @ matrix)).ravel()
            least = (np.sqrt(squares) * columns).mean() ** 2
            gains.append(squares.mean() * np.square(columns).mean() / max(least, TINY))
        return float(np.mean(gains or [1]))

    def fed(self, read: Callable[[], Floats]) -> Array:
        matrix = add_input(trace.unique("matrix"), FLOAT, ["rows", "columns"], "")
        self.feeds[matrix.value] = read
        return matrix


@dataclass(frozen=True)
class _Reader(FusedLayers):
    """Layers that read the `texts` in one pack, and keep no state."""

    matmuls: _Recorder = field(default_factory=_Recorder)
    texts: Sequence[Sequence[int]] = ()

    def run(self, stack: Stack, is_causal: bool, encoded: Array | None = None) -> Array:
        """`encoded` holds an encoder's states for a pack of texts of the same lengths."""
        ids = constant([list(chain(*self.texts))], INT64)
        # ONNX Runtime 1.23 fails to load the context's `If` nodes if the lengths are constant.
        lengths = self.matmuls.fed(lambda: np.array([list(map(len, self.texts))], np.float32))
        context = PackedContext(lengths[0].astype(INT64), is_causal)

        def cross_attention(x: Array, part: Attention, block: int) -> Array:
            assert encoded is not None
            query = self.linear(x, part.query.scaled(part.heads.scale))
            key, value = self.encoder_key_and_value(encoded, part)
            own_text = where(context.texts[:, None] == context.texts, 0.0, MASKED)[None, None]
            result = self.attention_operators.attend(query, key, value, part, bias=own_text)
            return self.linear(result, part.output)

        return StackRunner(stack, self).run(ids, context, cross_attention, ids * 0)

    def linear(self, x: Array, linear: Linear, *, fixed_scale: bool = False) -> Array:
        if linear.input_form == "normalized":
            self.matmuls.normalized.add(linear.weight.name)
        if self.matmuls.fixes_scales:
            self.matmuls.candidates[linear.weight.name] = x.value, linear
        return super().linear(x, linear)

    def feed_forward(self, x: Array, part: FeedForward) -> Array:
        """A neuron may be far more active on other text, so `down` never has a fixed scale."""
        result = super().feed_forward(x, part)
        self.matmuls.candidates.pop(part.down.weight.name, None)
        return result

    def embedding(self, ids: Array, table: Weight) -> Array:
        """Only the rows of the texts are kept. A tokenizer may have ids past the table's end."""
        rows = np.minimum(list(chain(*self.texts)), table.shape[0] - 1)
        return self.matmuls.fed(lambda: table.read()[rows])[None]

    def mixer(self, x: Array, part: Mixer, context: Context, block: int) -> Array:
        if isinstance(part, Attention):
            return self.attention(x, part, context, block)
        state = [full([1, *shape], 0.0) for shape in state_shapes(part)]
        return recur(self, x, part, state, x.size(1)[None])[0]
