"""`Values`, the JSON values that meet some conditions, as a list of `Shape`s."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias, TypeVar

from onnxbake.grammar.size import spend

Kind: TypeAlias = Literal["string", "number", "boolean", "null", "object", "array"]
KINDS: tuple[Kind, ...] = ("string", "number", "boolean", "null", "object", "array")

Clause: TypeAlias = frozenset[tuple[str, bool]]
"""Keys, each with whether it is present. At least one of these pairs is true of the object."""

_Limit = TypeVar("_Limit")
_STEPS_A_SHAPE = 8


class Edge(NamedTuple):
    """A lower bound of a number, or of its negative. The greater of two edges is the stricter."""

    value: float = -math.inf
    is_exclusive: bool = False


class Shape(NamedTuple):
    """A set of values of one kind, with all that limits them."""

    kind: Kind
    anything: "Values"
    """All values. Those of a member or an item are narrowed from it."""

    listed: tuple[Any, ...] | None = None
    """The only scalars that fit, if they have been listed."""

    limits: tuple["Condition", ...] = ()
    """The conditions that no field below stands for, such as a pattern."""

    fewest: int = 0
    most: float = math.inf
    """These two count characters, items or members."""

    low: Edge = Edge()
    negated_high: Edge = Edge()
    is_integer: bool = False

    keys: tuple[str, ...] = ()
    """The keys that the schema names, in the order in which they are written."""

    required: frozenset[str] = frozenset()
    clauses: frozenset[Clause] = frozenset()

    is_asked_for: bool = False
    """Whether the schema names this kind, or has a keyword for it."""

    is_passed_over: bool = False
    """Whether the schema has a keyword for another kind."""

    is_recursive: bool = False
    """Whether it comes from a schema that can hold itself."""

    is_closed: bool = False
    """Whether `CLOSE` has been applied. Negations wait for that among the `limits`."""

    def limits_of(self, kind: type[_Limit]) -> list[_Limit]:
        spend(1 + len(self.limits) // 8)
        return [limit for limit in self.limits if isinstance(limit, kind)]

    def with_limit(self, limit: "Condition") -> "Shape":
        spend(len(self.limits))
        return self if limit in self.limits else self.but(limits=(*self.limits, limit))

    def but(self, **changes: Any) -> "Shape":
        """Returns the very same shape if nothing changes, which is how callers can tell."""
        if all(getattr(self, name) == value for name, value in changes.items()):
            return self
        spend(_STEPS_A_SHAPE)
        return self._replace(**changes)


class Condition(ABC):
    """What a keyword, or a whole schema, asks of a value.

    Both methods return parts of the shape. They may leave out values where the exact answer is hard
    to write, so a value that is missing from one answer need not be in the other.
    """

    @abstractmethod
    def holding(self, shape: Shape) -> Iterable[Shape]:
        """Returns parts in which every value meets the condition."""

    def failing(self, shape: Shape) -> Iterable[Shape]:
        """Returns parts of a closed shape in which no value meets the condition."""
        return ()


class OfKind(Condition):
    """A condition that all values of other kinds meet, as numbers meet `maxLength`."""

    kind: ClassVar[Kind]

    def holding(self, shape: Shape) -> Iterable[Shape]:
        if shape.is_closed:
            return self._holding(shape) if shape.kind == self.kind else [shape]
        if shape.kind == self.kind:
            return self._holding(shape.but(is_asked_for=True))
        return [shape.but(is_passed_over=True)]

    def failing(self, shape: Shape) -> Iterable[Shape]:
        return self._failing(shape) if shape.kind == self.kind else ()

    def _holding(self, shape: Shape) -> Iterable[Shape]:
        return [shape.with_limit(self)]

    def _failing(self, shape: Shape) -> Iterable[Shape]:
        return ()


class Values:
    """The values that meet a sequence of conditions. With no argument, they are all values.

    Their shapes are worked out when first asked for, so a recursive schema is no trouble. The same
    sequence always gives the same object, and a longer one only ever narrows its shapes.
    """

    def __init__(self, wider: "Values | None" = None, *conditions: Condition) -> None:
        self._wider, self._conditions = wider, conditions
        self._narrower: dict[Condition, Values] = {}
        self._shapes: list[Shape] | None = None
        self._is_in_progress = False
        if wider is None:
            listed = {"boolean": (True, False), "null": (None,)}
            self._shapes = [Shape(kind, self, listed.get(kind)) for kind in KINDS]

    def narrowed(self, conditions: Iterable[Condition]) -> "Values":
        values = self
        for condition in conditions:
            spend(1 + len(values._conditions) // 8)
            if condition not in values._conditions:
                if condition not in values._narrower:
                    values._narrower[condition] = Values(values, *values._conditions, condition)
                values = values._narrower[condition]
        return values

    @property
    def shapes(self) -> list[Shape]:
        if self._shapes is None:
            assert self._wider is not None
            self._is_in_progress = True
            self._shapes = meeting(self._conditions[-1:], self._wider.shapes)
            self._is_in_progress = False
        return self._shapes

    @property
    def is_known(self) -> bool:
        """Whether `shapes` can be asked for, which it cannot while it is being worked out."""
        if self._wider is None or self._shapes is not None:
            return True
        return not self._is_in_progress and self._wider.is_known

    @property
    def is_surely_empty(self) -> bool:
        return self.is_known and not self.shapes


def meeting(conditions: Iterable[Condition], shapes: list[Shape]) -> list[Shape]:
    """Returns the parts of the shapes in which all the conditions hold."""
    for condition in conditions:
        spend(1 + 3 * len(shapes))
        shapes = [part for shape in shapes for part in condition.holding(shape)]
    return shapes


def union(whole: Shape, parts: Iterable[Shape]) -> list[Shape]:
    """Collects parts of a shape, but stops at one that is the whole of it."""
    found = []
    for part in parts:
        if part is whole:
            return [whole]
        found.append(part)
    return found
