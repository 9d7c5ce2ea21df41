"""SentencePiece's `precompiled_charsmap`, a table of replacements that is usually close to NFKC.

Two libraries apply the same table in different ways. `by_cluster` is the `Precompiled` step of
`tokenizers`, and `by_longest_match` is what SentencePiece itself does, which Marian needs.
"""

import base64
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import (
    arange,
    following,
    full,
    nonzero,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import append, covered, next_true
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.normalizers.graphemes import cluster_starts, may_have_clusters
from onnxbake.graphs.tokenizer.tables.lookup import Integers, flags, look_up
from onnxbake.graphs.tokenizer.tables.trie import Matches, Trie, longest_matches
from onnxbake.graphs.tokenizer.tape import DELETE, KEEP, Tape, code_points

_SHORT_CLUSTER = 5
"""The most bytes that a grapheme cluster may have for `tokenizers` to look it up as a whole."""


@dataclass(frozen=True)
class _Charsmap:
    """The parsed table: a Darts double-array trie over the keys' bytes, and the replacements.

    The arrays have one element for each unit of the trie. From a `node`, a byte leads to the unit
    `node ^ byte`, if that unit has the byte as its label. The next node is `unit ^ offsets[unit]`.
    If `is_key[unit]`, the bytes so far are a key, and the next node's value says where in `texts`
    its replacement starts. Each replacement ends with a NUL.
    """

    offsets: Integers
    labels: Integers
    is_key: npt.NDArray[np.bool_]
    values: Integers
    texts: bytes

    @classmethod
    def read(cls, step: Step) -> "_Charsmap":
        blob = base64.b64decode(step["precompiled_charsmap"])
        size = int.from_bytes(blob[:4], "little")
        units = np.frombuffer(blob[4 : 4 + size], "<u4").astype(np.int64)
        offsets = (units >> 10) << ((units & 0x200) >> 6)
        is_value = units >= 2**31
        labels = np.where(is_value, -1, units & 0xFF)
        values = np.where(is_value, units - 2**31, 0)
        return cls(offsets, labels, (units & 0x100) > 0, values, blob[4 + size :])

    def text(self, start: int) -> str:
        return self.texts[start : self.texts.index(0, start)].decode()

    def short_entries(self) -> dict[str, str]:
        """The keys that fit a short cluster and have no other key as a prefix, with their texts."""
        entries = {}
        every_byte = np.arange(1, 256)
        level = [(b"", int(self.offsets[0]))]  # The prefixes of one length, and their nodes.
        for _ in range(_SHORT_CLUSTER):
            deeper = []
            for prefix, node in level:
                for byte in every_byte[self.labels[node ^ every_byte] == every_byte].tolist():
                    key, unit = prefix + bytes([byte]), node ^ byte
                    child = unit ^ int(self.offsets[unit])
                    if self.is_key[unit]:
                        entries[key.decode()] = self.text(self.values[child])
                    else:
                        deeper.append((key, child))
            level = deeper
        return entries


def by_longest_match(tape: Tape, step: Step, _unicode: Unicode) -> Tape:
    """Replace the longest key that matches, from left to right, as SentencePiece does.

    The graph walks the table's own trie from every byte at once, in the way of `Trie.matches`.
    """
    charsmap = _Charsmap.read(step)
    text_starts, choices = np.unique(charsmap.values, return_inverse=True)
    data, source = utf8.to_bytes(tape.codes)
    data = where(data < utf8.ROW, data, 0)  # No key has a NUL.

    def descend(starts: Array, at: Array, nodes: Array, *found: Array) -> list[Array]:
        units = nodes ^ data[at]
        alive = nonzero((table(charsmap.labels)[units] == data[at]) & (data[at] != 0))
        starts, at, units = starts[alive], at[alive] + 1, units[alive]
        nodes = units ^ table(charsmap.offsets)[units]
        keys = nonzero(flags(charsmap.is_key)[units])
        new = (source[starts], source[at], table(choices)[nodes])
        return [starts, at, nodes, *append(found, new, keys)]

    starts = arange(data.size())
    state = [starts, starts, full([data.size()], int(charsmap.offsets[0])), *[starts[:0]] * 3]
    found = while_loop(lambda walks, *_: walks.size() > 0, descend, state)[3:]
    ends, which = longest_matches(Matches(*found), tape.length)
    return tape.replace(ends, [charsmap.text(start) for start in text_starts], which)


def by_cluster(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    """Replace grapheme cluster by grapheme cluster, as the `Precompiled` step does.

    A cluster of under six bytes is replaced as a whole, by the entry for its shortest prefix that
    has one. In any other cluster, each character is looked up alone.
    """
    entries = _Charsmap.read(step).short_entries() if step["precompiled_charsmap"] else {}
    if not entries:
        return tape
    replacements = {text: number for number, text in enumerate(dict.fromkeys(entries.values()))}
    choices = {key: replacements[text] for key, text in entries.items()}

    choice_of_character = np.full(utf8.ROW, KEEP)
    for key, choice in choices.items():
        if len(key) == 1:
            choice_of_character[ord(key)] = choice
    per_character = look_up(choice_of_character, tape.codes, KEEP)

    def clustered() -> Array:
        """[length]: the choice for `Tape.rewrite` at each position, with regard to clusters."""
        starts = cluster_starts(tape.codes, unicode)
        ends = following(next_true(starts), tape.length - 1)
        offsets = utf8.sizes(tape.codes).cumsum(exclusive=True)
        short = starts & (offsets[ends] - offsets <= _SHORT_CLUSTER)
        longer_keys = {key: choice for key, choice in choices.items() if len(key) > 1}
        first, last, values = Trie(longer_keys).matches(tape.codes)
        inside = nonzero(short[first] & (last <= ends[first]))
        chosen = scatter(per_character, first[inside], values[inside])
        replaced = nonzero(short & (chosen != KEEP))
        return where(covered(replaced + 1, ends[replaced], tape.length), DELETE, chosen)

    chosen = cond(may_have_clusters(tape.codes, unicode), clustered, lambda: per_character)
    contents = [code_points(text) for text in replacements]
    return tape.change_if(chosen.max() > KEEP, lambda: tape.rewrite(chosen, contents))
