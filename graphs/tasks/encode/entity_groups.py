"""Joins labelled tokens or words into entities, as the pipeline's `group_entities` does."""

from collections.abc import Sequence
from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array
from onnxbake.graphs.core.control import scan
from onnxbake.graphs.core.functions import (
    following,
    full,
    maximum,
    nonzero,
    pad,
    previous,
    scalar,
    scatter,
    table,
    top_k,
    where,
)
from onnxbake.graphs.core.ragged import mask_at
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.tokenizer.segments import Segments

OUTSIDE = "O"
"""The label of the tokens that are no entity."""

_PAST_THE_END = 2**30


class Labelled(NamedTuple):
    """Tokens, words or entities, as vectors. The offsets count through all texts of the call."""

    windows: Array
    labels: Array
    scores: Array
    starts: Array
    ends: Array

    def take(self, which: Array) -> "Labelled":
        return Labelled(*(column[which] for column in self))


def entity_label(token_label: str) -> str:
    """Return the label of an entity whose first token has this one, such as "PER" for "B-PER"."""
    return token_label.split("-", 1)[-1]


@scope("groups")
def group_tokens(tokens: Labelled, labels: Sequence[str]) -> Labelled:
    """Return the entities of each window. Each keeps the label of its first token.

    A token continues the entity before it if it has the same tag, and no label that starts with
    "B-". An entity's score is the mean of its tokens'. Words are grouped in the same way.
    """
    tags = [label[2:] if label.startswith(("B-", "I-")) else label for label in labels]
    tag = table([tags.index(tag) for tag in tags])[tokens.labels]
    begins = table([label.startswith("B-") for label in labels])[tokens.labels] == 1
    begins = begins | (tag != previous(tag, -1)) | (tokens.windows != previous(tokens.windows, -1))
    firsts = nonzero(begins)
    stops = following(firsts, begins.size())
    zeros = full([firsts.size()], 0.0)
    sums = scatter(zeros, begins.cumsum() - 1, tokens.scores, reduction="add")
    groups = tokens.take(firsts)._replace(
        scores=sums / (stops - firsts).astype(FLOAT), ends=tokens.ends[stops - 1]
    )
    is_entity = table([entity_label(label) != OUTSIDE for label in labels])[groups.labels] == 1
    return groups.take(nonzero(is_entity))


@scope("overlaps")
def resolve_overlaps(entities: Labelled, has_neighbours: Array, text_starts: Array) -> Labelled:
    """Keep one of each set of entities that overlapping windows have found, and sort those.

    That is the longest, or of equally long ones the surest. `has_neighbours` [windows] says which
    windows share their text with others, and `text_starts` [windows] where that text starts.
    """
    # The entities of a text with one window keep the order of its tokens.
    keys = where(has_neighbours[entities.windows], entities.starts, text_starts[entities.windows])
    entities = entities.take(top_k(-keys, keys.size())[1])
    is_contested = has_neighbours[entities.windows]
    contested = nonzero(is_contested)
    # A last entity that overlaps nothing ends the scan. As index -1, it also starts it.
    starts, ends = (
        pad(x[contested], 0, 1, _PAST_THE_END) for x in (entities.starts, entities.ends)
    )
    scores, lengths = pad(entities.scores[contested], 0, 1, 0.0), ends - starts

    def compare(index: Array, best: Array) -> tuple[Array, Array]:
        """Return the best entity so far, and the one that is now sure to be kept, or -1."""
        overlaps = (starts[best] <= starts[index]) & (starts[index] < ends[best])
        is_surer = (lengths[index] == lengths[best]) & (scores[index] > scores[best])
        wins = ~overlaps | (lengths[index] > lengths[best]) | is_surer
        return where(wins, index, best), where(overlaps, -1, best)

    winners = scan(starts.size(), compare, scalar(-1))
    has_won = mask_at(contested[winners[winners >= 0]], is_contested.size())
    return entities.take(nonzero(has_won | ~is_contested))


@scope("whole")
def widen_entities(entities: Labelled, segments: Segments) -> Labelled:
    """Widen sorted entities to whole segments, and drop those that have no text.

    A segment that several entities reach into goes to the first, so none overlaps another.
    """
    entities = entities.take(nonzero(entities.starts < entities.ends))
    starts, ends = segments.widen(entities.starts, entities.ends)
    starts = maximum(starts, previous(ends, 0))
    return entities._replace(starts=starts, ends=ends).take(nonzero(starts < ends))
