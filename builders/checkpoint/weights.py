"""A checkpoint's weights, as a family takes them: by name, with the shape that it expects."""

from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.weight_files import open_weights
from onnxbake.errors import BakeError
from onnxbake.graphs.description.transformer import Floats, Linear, Norm, Weight

_MOST_NAMES = 8


class Weights:
    """Hands a family its weights, which are read from disk only when the bundle is saved.

    Taking a weight never fails. When the family has taken all that it needs, `check` reports every
    weight that is missing, unexpected or of the wrong shape, in one error.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._source, self._stored = checkpoint.name, open_weights(checkpoint)
        self._cure = checkpoint.misfit_cure
        self._taken: dict[str, tuple[int, ...]] = {}
        self._ignored: list[str] = []

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def rename(self, new_name: Callable[[str], str]) -> None:
        """Give each weight the name that the family expects, as by dropping a prefix."""
        old_names: dict[str, str] = {}
        for name in self._stored:
            if (other := old_names.setdefault(new_name(name), name)) != name:
                problem = f"{self._source} has both {other} and {name}, which name one weight"
                raise BakeError(f"{problem}: save it again with save_pretrained")
        self._stored = {new: self._stored[old] for new, old in old_names.items()}

    def ignore(self, *patterns: str) -> None:
        """Allow weights that a checkpoint may have and the model does not use. `*` is any text."""
        self._ignored += patterns

    def take(self, name: str, *shape: int) -> Weight:
        self._taken[name] = shape
        return Weight(name, shape, lambda: finite(self._stored[name].read(), name))

    def logits_bias(self, name: str, vocab_size: int) -> Weight:
        """A bias [1, vocab_size] of the logits. It may ban a token with minus infinity."""

        def read() -> Floats:
            values = self._stored[name].read()
            finite(values[values != -np.inf], name)
            return values

        return replace(self.take(name, 1, vocab_size), read=read)

    def linear(self, name: str, inputs: int, outputs: int, *, bias: bool = True) -> Linear:
        weight = self.take(f"{name}.weight", outputs, inputs)
        return Linear(weight, self.take(f"{name}.bias", outputs) if bias else None)

    def layer_norm(self, name: str, width: int, epsilon: float) -> Norm:
        return Norm(self.take(f"{name}.weight", width), self.take(f"{name}.bias", width), epsilon)

    def rms_norm(self, name: str, width: int, epsilon: float) -> Norm:
        return Norm(self.take(f"{name}.weight", width), None, epsilon)

    def first_of(self, *names: str) -> str:
        """The first of these names that the checkpoint has. The others are ignored.

        A tied matrix may be saved under any one of its names, or under several.
        """
        self.ignore(*names)
        return next((name for name in names if name in self), names[0])

    def tied(self, name: str, shared: Weight) -> Weight:
        """The weight `name`, which the config says is the same as `shared`.

        If the checkpoint has other values under `name`, those are used, as transformers 5 does.
        """
        self.ignore(name)
        pair = [self._stored[each] for each in {name, shared.name} if each in self]
        if len(pair) < 2 or np.array_equal(pair[0].read(), pair[1].read()):
            return shared
        return self.take(name, *shared.shape)

    def check(self) -> None:
        """Raise if the weights that were taken are not exactly those of the checkpoint."""
        found = {name: self._stored[name] for name in self._taken if name in self}
        if other := [f"{name} ({it.dtype})" for name, it in found.items() if not it.is_float]:
            problem = f"{self._source} has quantized weights, {_listed(other)}"
            raise BakeError(f"{problem}: bake the original model")
        left = (name for name in self._stored if name not in self._taken)
        problems = {
            "missing": [name for name in self._taken if name not in self],
            "unexpected": [n for n in left if not any(fnmatchcase(n, p) for p in self._ignored)],
            "wrong shape": [
                f"{name} {list(stored.shape)} instead of {list(self._taken[name])}"
                for name, stored in found.items()
                if stored.shape != self._taken[name]
            ],
        }
        if listed := [f"{kind}: {_listed(names)}" for kind, names in problems.items() if names]:
            raise BakeError(
                f"the weights of {self._source} do not fit its config.json ({'; '.join(listed)}):"
                f" {self._cure}"
            )


def finite(values: Floats, name: str) -> Floats:
    """The values of the weight `name`, unless one is NaN or infinite."""
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        raise BakeError(
            f"the weight {name} holds NaN or infinity, as after a training run that diverged or"
            " overflowed float16: bake an earlier checkpoint"
        )
    return values


def _listed(names: list[str]) -> str:
    """The first few names, for a message."""
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
