"""The conditions that combine others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from onnxbake.errors import InputError
from onnxbake.grammar.schema.values import Condition, Kind, Shape, meeting, union
from onnxbake.grammar.size import spend


@dataclass(frozen=True, eq=False)
class AllOf(Condition):
    parts: Sequence[Condition]

    def holding(self, shape: Shape) -> list[Shape]:
        return meeting(self.parts, [shape])

    def failing(self, shape: Shape) -> list[Shape]:
        spend(2 + 2 * len(self.parts))
        return union(shape, (it for part in self.parts for it in part.failing(shape)))


@dataclass(frozen=True, eq=False)
class AnyOf(Condition):
    branches: Sequence[Condition]

    def holding(self, shape: Shape) -> list[Shape]:
        spend(2 + 2 * len(self.branches))
        return union(shape, (it for branch in self.branches for it in branch.holding(shape)))

    def failing(self, shape: Shape) -> list[Shape]:
        return meeting(map(Not, self.branches), [shape])


ALWAYS, NEVER = AllOf(()), AnyOf(())


@dataclass(frozen=True)
class Not(Condition):
    """It waits until the shape is closed, when it is known which keys an object can have.

    By then most negations cost nothing: a branch of `oneOf` fails the others by type or by tag.
    """

    inner: Condition

    def holding(self, shape: Shape) -> Iterable[Shape]:
        if self.inner is ALWAYS:
            return ()
        return self.inner.failing(shape) if shape.is_closed else [shape.with_limit(self)]

    def failing(self, shape: Shape) -> Iterable[Shape]:
        return self.inner.holding(shape)


@dataclass(frozen=True, eq=False)
class OneOf(Condition):
    branches: Sequence[Condition]

    def holding(self, shape: Shape) -> Iterator[Shape]:
        for index, branch in enumerate(self.branches):
            if parts := meeting([branch], [shape]):
                spend(len(self.branches) // 8)
                others = AnyOf([*self.branches[:index], *self.branches[index + 1 :]])
                yield from meeting([Not(others)], parts)

    def failing(self, shape: Shape) -> Iterator[Shape]:
        yield from AnyOf(self.branches).failing(shape)
        for pair in combinations(self.branches, 2):
            yield from meeting(pair, [shape])


@dataclass(frozen=True, eq=False)
class Disputed(Condition):
    """A keyword that some validators ignore. It is enforced, but no value surely fails it."""

    inner: Condition

    def holding(self, shape: Shape) -> Iterable[Shape]:
        return self.inner.holding(shape)


@dataclass(frozen=True, eq=False)
class Refused(Condition):
    """A keyword that cannot be enforced. It does no harm to values of other kinds."""

    message: str
    kind: Kind | None

    def holding(self, shape: Shape) -> list[Shape]:
        if self.kind in (None, shape.kind):
            raise InputError(self.message)
        return [shape]

    failing = holding
