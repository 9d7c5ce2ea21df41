"""The BPE model: each word starts as single characters, and merges join them by rank."""

import itertools
from collections.abc import Mapping

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import full, nonzero, pad, previous, scatter, where
from onnxbake.graphs.core.ragged import covered
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.added_tokens import mark_words
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.models.byte_fallback import byte_ids, spell_out
from onnxbake.graphs.tokenizer.models.merges import Merges, Pair, Symbols
from onnxbake.graphs.tokenizer.models.runs import run_starts
from onnxbake.graphs.tokenizer.stream import Pieces, Stream
from onnxbake.graphs.tokenizer.tables.lookup import look_up
from onnxbake.graphs.tokenizer.tables.trie import Trie

_LONG_WORD = 32
"""Past this, it pays to look for the places where a word can be cut."""


class Bpe:
    def __init__(self, model: Step) -> None:
        if model["dropout"]:
            raise UnsupportedError("dropout in a BPE model")
        self._vocab: Mapping[str, int] = model["vocab"]
        self._prefix = model["continuing_subword_prefix"] or ""
        self._suffix = model["end_of_word_suffix"] or ""
        self._unk_id, self._fuse_unk = self._vocab.get(model["unk_token"]), model["fuse_unk"]
        self._byte_ids = byte_ids(self._vocab) if model["byte_fallback"] else None
        if self._byte_ids and (self._prefix or self._suffix):
            raise UnsupportedError("byte_fallback in a BPE model with a prefix or a suffix")

        # A character's id depends on whether it opens its word, and whether it closes it.
        self._forms = {
            (opens, closes): self._characters("" if opens else self._prefix, self._suffix * closes)
            for opens, closes in itertools.product((False, True), repeat=2)
        }
        first = {number for form in self._forms.values() for number in form.values()}
        first |= {*(self._byte_ids or ()), *([] if self._unk_id is None else [self._unk_id])}
        lengths = {number: len(token) for token, number in self._vocab.items()}
        self._merges = Merges(self._read_merges(model), lengths, first)
        # Over symbols, not characters: `chr` only turns their ids into keys.
        self._tokens = Trie({"".join(map(chr, s)): t for s, t in self._merges.tokens.items()})
        self._whole_words = Trie(self._missed_by_merges()) if model["ignore_merges"] else None

    def __call__(self, stream: Stream) -> Pieces:
        if self._whole_words:
            stream = mark_words(stream, self._whole_words)
        symbols = self._symbols(stream)
        words, size = symbols.words, symbols.length

        # Most words are one token, and need no merging.
        whole = self._tokens.exactly(symbols.codes, words)
        known = nonzero(whole >= 0)
        ids = scatter(where(symbols.is_text, -1, 0), words.starts[known], whole[known])
        rest = nonzero(whole < 0)
        left = nonzero(covered(words.starts[rest], words.ends[rest], size))

        def cut() -> Array:
            return run_starts(self._tokens.farthest(symbols.codes, left), full([size], 1))

        longest = pad(words.ends - words.starts, 0, 1, 0).max()
        opens_run = cond(longest > _LONG_WORD, cut, lambda: symbols.opens_piece)[left]
        runs = opens_run.cumsum() - 1
        merged = self._merges.apply(Symbols(symbols.codes[left], left), runs, opens_run.sum())
        ids = scatter(ids, merged.positions, merged.ids)
        starts = nonzero(ids >= 0)
        return Pieces.of(symbols, starts, ids[starts])

    def _symbols(self, stream: Stream) -> Stream:
        """The stream with the id of a first symbol in the place of each character."""
        ids = self._character_ids(stream)
        missing = stream.is_text & (ids < 0)
        symbols = stream.with_codes(where(stream.is_text, ids, stream.codes))

        def repaired() -> Stream:
            if self._byte_ids:
                ids, source = spell_out(stream.codes, missing, self._byte_ids)
                longer = symbols.take(source)
                return longer.with_codes(where(missing[source], ids, longer.codes))
            if self._unk_id is None:
                return symbols.keep(~missing)
            unknown = symbols.with_codes(where(missing, self._unk_id, symbols.codes))
            return unknown.keep(~(missing & previous(missing, False) & self._fuse_unk))

        return symbols.when(missing.any(), repaired)

    def _character_ids(self, stream: Stream) -> Array:
        """Each character's id in its place, or -1."""

        def ids(opens: bool, closes: bool) -> Array:
            values, form = np.full(ROW, -1), self._forms[opens, closes]
            values[list(map(ord, form))] = list(form.values())
            return look_up(values, stream.codes)

        def by_end(opens: bool) -> Array:
            inner = ids(opens, False)
            return where(stream.closes_piece, ids(opens, True), inner) if self._suffix else inner

        return (
            where(stream.opens_piece, by_end(True), by_end(False)) if self._prefix else by_end(True)
        )

    def _characters(self, prefix: str, suffix: str) -> dict[str, int]:
        """The ids of the characters that are tokens with this prefix and suffix."""
        middles = ((token[len(prefix) :][:1], token) for token in self._vocab)
        return {c: self._vocab[token] for c, token in middles if c and token == prefix + c + suffix}

    def _missed_by_merges(self) -> dict[str, int]:
        """The entries whose text would not become that entry, were it not for `ignore_merges`."""

        def merged(text: str) -> int | None:
            last = len(text) - 1
            ids = tuple(self._forms[n == 0, n == last].get(c, -1) for n, c in enumerate(text))
            return ids[0] if len(ids) == 1 else self._merges.tokens.get(ids)

        return {text: n for text, n in self._vocab.items() if text and merged(text) != n}

    def _read_merges(self, model: Step) -> dict[Pair, int]:
        vocab, skip = self._vocab, len(self._prefix)
        return {(vocab[a], vocab[b]): vocab[a + b[skip:]] for a, b in model["merges"]}
