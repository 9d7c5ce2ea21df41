"""`Stored`, the form in which every kind of weight file and every adapter offers a tensor."""

from collections.abc import Callable
from dataclasses import dataclass

from onnxbake.graphs.description.transformer import Floats

_FLOATS = ("F16", "BF16", "F32", "F64", "float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True)
class Stored:
    """A tensor in a weight file. `read` loads its values as float32."""

    dtype: str
    shape: tuple[int, ...]
    read: Callable[[], Floats]

    @property
    def is_float(self) -> bool:
        return self.dtype in _FLOATS
