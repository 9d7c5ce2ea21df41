"""`Array`, a traced tensor with NumPy's operators, and `op`, which calls ONNX operators on it.

An array's element type and rank are known while tracing. Its sizes are known only at run time, so
`x.size(axis)` is itself a scalar array.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import onnx_ir as ir

from onnxbake.graphs.core import trace

DType = ir.DataType
BOOL, UINT8, INT32, INT64 = DType.BOOL, DType.UINT8, DType.INT32, DType.INT64
FLOAT, FLOAT16, INT8, STRING = DType.FLOAT, DType.FLOAT16, DType.INT8, DType.STRING

Operand: TypeAlias = "Array | float"
Size: TypeAlias = "Array | int"
Index: TypeAlias = "Array | int | slice | None"

_TO_THE_END = 2**62


def call(op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> list[Array]:
    """Add one node, and return its outputs.

    Python numbers and lists among the inputs become constants, and `None` omits an optional input.
    If the graph already has such a node, its outputs are returned instead.
    """
    values = [item.value if isinstance(item, Array) else item for item in inputs]
    return list(map(Array, trace.builder().add_once(op_type, values, outputs, attributes)))


def call_contrib(op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> list[Array]:
    """Add one `com.microsoft` node. ONNX cannot infer its types, so `declare` its outputs."""
    return call(
        op_type, *inputs, outputs=outputs, _domain="com.microsoft", _version=1, **attributes
    )


class _Operators:
    """The type of `op`. `op.Relu(x)` adds a node with one output, and returns that output."""

    def __getattr__(self, op_type: str) -> Callable[..., Array]:
        return lambda *inputs, **attributes: call(op_type, *inputs, **attributes)[0]


op = _Operators()


def _binary(op_type: str, *, swap: bool = False) -> Callable[[Array, Operand], Array]:
    """Make the method for a Python operator. `swap` makes the reflected one, as `__rsub__` is."""

    def method(self: Array, other: Operand) -> Array:
        return call(op_type, *((other, self) if swap else (self, other)))[0]

    return method


def _logical(op_type: str) -> Callable[[Array, Operand], Array]:
    """Make the method for `&`, `|` or `^`, which is logical on booleans and bitwise on integers."""

    def method(self: Array, other: Operand) -> Array:
        return call(op_type if self.dtype == BOOL else f"Bitwise{op_type}", self, other)[0]

    return method


class Array:
    """A tensor in the graph that is being traced. Each method or operator adds nodes.

    Unlike in NumPy, `//` rounds toward zero, as ONNX's integer division does.
    """

    def __init__(self, value: ir.Value) -> None:
        self.value = value
        self.measures: tuple[Array, int] | None = None
        """If this is the result of `size`, the array and the axis that it is the size of."""

    @property
    def dtype(self) -> DType:
        assert self.value.dtype is not None, f"no type for {self.value.producer()!r}"
        return self.value.dtype

    @property
    def ndim(self) -> int:
        assert self.value.shape is not None, f"no rank for {self.value.producer()!r}"
        return len(self.value.shape)

    def declare(self, dtype: DType, ndim: int) -> Array:
        """Set the type and rank where ONNX cannot infer them, and return this array.

        A shape that is wholly known stays, so that the optimizer knows what the runtime does.
        """
        self.value.dtype, shape = dtype, self.value.shape
        if shape is None or len(shape) != ndim or not shape.is_static():
            self.value.shape = ir.Shape([None] * ndim)
        return self

    def size(self, axis: int = 0) -> Array:
        """Return the length of one axis as an int64 scalar, like `Tensor.size` in PyTorch."""
        size = op.Size(self) if self.ndim == 1 else op.Shape(self)[axis]
        size.measures = self, axis % self.ndim
        return size

    def astype(self, dtype: DType) -> Array:
        return self if dtype == self.dtype else op.Cast(self, to=dtype)

    def reshape(self, *sizes: Size) -> Array:
        """Reshape as NumPy does, so that a size of 0 makes an empty axis.

        Use -1 only where no other size can be 0. With a -1, ONNX reads a 0 as "copy this size from
        the input".
        """
        infers_a_size = any(isinstance(size, int) and size == -1 for size in sizes)
        reshaped = op.Reshape(self, vector(sizes), allowzero=int(not infers_a_size))
        return reshaped.declare(self.dtype, len(sizes))

    def expand(self, *sizes: Size) -> Array:
        """Broadcast with `sizes`. As in ONNX's `Expand`, a size of 1 leaves an axis as it is."""
        return op.Expand(self, vector(sizes)).declare(self.dtype, len(sizes))

    def transpose(self, *axes: int) -> Array:
        return op.Transpose(self, perm=list(axes))

    def sum(self, axis: int | None = None) -> Array:
        """Sum numbers, or count true values.

        ONNX Runtime adds int64 values as doubles, so their sum is exact only below 2**53.
        """
        return self._numeric()._reduce("ReduceSum", axis)

    def max(self, axis: int | None = None) -> Array:
        """Integers must fit in 32 bits, for the reason that `functions.maximum` gives."""
        return self._reduce("ReduceMax", axis)

    def min(self, axis: int | None = None) -> Array:
        return self._reduce("ReduceMin", axis)

    def any(self, axis: int | None = None) -> Array:
        return self.astype(INT32).sum(axis) > 0

    def all(self, axis: int | None = None) -> Array:
        return (~self).astype(INT32).sum(axis) < 1  # Unlike `== 0`, this negates for free.

    def cumsum(self, axis: int = 0, *, exclusive: bool = False) -> Array:
        return op.CumSum(self._numeric(), axis, exclusive=int(exclusive))

    def argmax(self, axis: int) -> Array:
        """Return the index of the largest value, or of the first one if there is a tie."""
        return op.ArgMax(self, axis=axis, keepdims=0)

    def _numeric(self) -> Array:
        return self.astype(INT64) if self.dtype == BOOL else self

    def _reduce(self, op_type: str, axis: int | None) -> Array:
        # ONNX Runtime ignores a negative axis when the tensor is empty.
        axes = [] if axis is None else [[axis % self.ndim]]
        return call(op_type, self, *axes, keepdims=0)[0]

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Array:
        """Index each axis in turn by an integer, a slice, `None`, an index array or a mask.

        Unlike in NumPy, two index arrays are not paired up: `x[a, b]` takes the rows `a`, and then
        the columns `b` of those. A mask is a vector, which selects along one axis.
        """
        result, axis = self, 0
        for index in key if isinstance(key, tuple) else (key,):
            ndim_before = result.ndim
            result = result._index(index, axis)
            # Move past the axes that this index produced. `None` consumed no axis of the input.
            axis += result.ndim - ndim_before + (index is not None)
        return result

    def _index(self, index: Index, axis: int) -> Array:
        if index is None:
            return op.Unsqueeze(self, [axis])
        if isinstance(index, slice):
            return self._slice(index, axis)
        if isinstance(index, Array) and index.dtype == BOOL:
            return op.Compress(self, index, axis=axis).declare(self.dtype, self.ndim)
        if isinstance(index, Array) and self.ndim == index.ndim == 1:
            return op.GatherElements(self, index)  # Six times as fast as Gather on vectors.
        return op.Gather(self, index, axis=axis)

    def _slice(self, index: slice, axis: int) -> Array:
        if index.start is None and index.stop is None and index.step is None:
            return self
        start = 0 if index.start is None else index.start
        stop = _TO_THE_END if index.stop is None else index.stop
        step = None if index.step is None else vector([index.step])
        sliced = op.Slice(self, vector([start]), vector([stop]), [axis], step)
        return sliced.declare(self.dtype, self.ndim)

    __add__, __radd__ = _binary("Add"), _binary("Add", swap=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swap=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", swap=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swap=True)
    __floordiv__, __rfloordiv__ = _binary("Div"), _binary("Div", swap=True)
    __mod__, __pow__, __matmul__ = _binary("Mod"), _binary("Pow"), _binary("MatMul")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__, __or__, __xor__ = _logical("And"), _logical("Or"), _logical("Xor")

    def __eq__(self, other: Operand) -> Array:  # type: ignore[override]
        return op.Equal(self, other)

    def __ne__(self, other: Operand) -> Array:  # type: ignore[override]
        return ~(self == other)

    def __neg__(self) -> Array:
        return op.Neg(self)

    def __invert__(self) -> Array:
        return op.Not(self)

    def __bool__(self) -> bool:
        raise TypeError("an Array has no value while tracing: use `where` or `cond`")


def constant(value: npt.ArrayLike, dtype: DType | None = None, name: str = "table") -> Array:
    """Return an initializer of the main graph. Equal constants of one `name` are stored once."""
    array = np.asarray(value, None if dtype is None else dtype.numpy())
    content = f"{array.dtype}{array.shape}".encode() + array.tobytes()
    name = f"{name}_{hashlib.sha256(content).hexdigest()[:16]}"
    root = trace.builder().root
    if name not in root.graph.initializers:
        root.initializer(ir.tensor(array), name, qualify=False)
    return Array(root.graph.initializers[name])


def string_constant(values: Sequence[bytes]) -> Array:
    """Return a constant vector of strings, which need not be valid UTF-8."""
    tensor = ir.StringTensor(np.array(values, dtype=object))
    return Array(trace.builder().initializer(tensor, trace.unique("strings")))


def vector(sizes: Sequence[Size]) -> Array | list[int]:
    """Join integers and scalar arrays into one int64 vector, for operators that take a shape."""
    fixed = [size for size in sizes if isinstance(size, int)]
    if len(fixed) == len(sizes):
        return fixed
    parts = [_as_vector(size) if isinstance(size, Array) else [size] for size in sizes]
    return op.Concat(*parts, axis=0) if len(parts) > 1 else parts[0]


def _as_vector(size: Array) -> Array:
    """The size of an axis takes one node in this form, and three by way of a scalar."""
    if size.measures is None:
        return size[None]
    x, axis = size.measures
    return op.Shape(x, start=axis, end=axis + 1)
