"""SentencePiece's precompiled normalizer, as the `tokenizers` library applies it.

That library goes by grapheme clusters. A cluster of under six bytes is replaced whole by the
entry for its shortest prefix, if it has one. In any other, each character is looked up alone.
"""

import base64

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import following, nonzero, scatter, where
from onnxbake.graphs.core.ragged import covered, next_true
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.graphemes import cluster_starts
from onnxbake.graphs.tokenizer.stream import DELETE, KEEP, Stream, code_points
from onnxbake.graphs.tokenizer.tables import look_up
from onnxbake.graphs.tokenizer.trie import Trie

_SHORT_CLUSTER = 5
_FIRST_COMBINING = 0x300


def precompiled(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    entries = _read_charsmap(base64.b64decode(step["precompiled_charsmap"] or ""))
    if not entries:
        return stream
    replacements = {text: number for number, text in enumerate(dict.fromkeys(entries.values()))}
    choices = {key: replacements[text] for key, text in entries.items()}

    singles = np.full(utf8.ROW, KEEP)
    for key, choice in choices.items():
        if len(key) == 1:
            singles[ord(key)] = choice
    alone = look_up(singles, stream.codes, KEEP)

    def by_cluster() -> Array:
        starts = cluster_starts(stream.codes, unicode)
        ends = following(next_true(starts), stream.length - 1)
        offsets = utf8.sizes(stream.codes).cumsum(exclusive=True)
        short = starts & (offsets[ends] - offsets <= _SHORT_CLUSTER)
        longer_keys = {key: choice for key, choice in choices.items() if len(key) > 1}
        first, last, values = Trie(longer_keys).matches(stream.codes)
        inside = nonzero(short[first] & (last <= ends[first]))
        chosen = scatter(alone, first[inside], values[inside])
        replaced = nonzero(short & (chosen != KEEP))
        return where(covered(replaced + 1, ends[replaced], stream.length), DELETE, chosen)

    # Below the combining marks, the only cluster of two characters is CR LF.
    may_join = (stream.is_text & (stream.codes >= _FIRST_COMBINING)) | (stream.codes == 13)
    chosen = cond(may_join.any(), by_cluster, lambda: alone)
    contents = [code_points(text) for text in replacements]
    return stream.when(chosen.max() > KEEP, lambda: stream.rewrite(chosen, contents))


def _read_charsmap(blob: bytes) -> dict[str, str]:
    """The entries that can apply: those of at most five bytes with no shorter entry as a prefix.

    The blob has a size, a Darts double array of that size, and the NUL-terminated replacements.
    """
    size = int.from_bytes(blob[:4], "little")
    units = np.frombuffer(blob[4 : 4 + size], "<u4").astype(np.int64)
    texts = blob[4 + size :]
    offsets = (units >> 10) << ((units & 0x200) >> 6)
    labels, is_key, values = units & 0x800000FF, (units & 0x100) > 0, units & 0x7FFFFFFF

    entries = {}
    level = [(b"", int(offsets[0]))] if size else []
    every_byte = np.arange(1, 256)
    for _ in range(_SHORT_CLUSTER):
        deeper = []
        for prefix, node in level:
            for byte in every_byte[labels[node ^ every_byte] == every_byte].tolist():
                key, child = prefix + bytes([byte]), node ^ byte ^ int(offsets[node ^ byte])
                if is_key[node ^ byte]:
                    start = values[child]
                    entries[key.decode()] = texts[start : texts.index(0, start)].decode()
                else:
                    deeper.append((key, child))
        level = deeper
    return entries
