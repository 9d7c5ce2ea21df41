"""The BPE model: each word starts out as single characters, which merges then join into tokens.

The input is a `Tape`: the whole batch as one vector of code points, with markers between rows and
words. All words go through these steps together:

1. With `ignore_merges`, a word that is in the vocabulary becomes that token, whatever the merges
   would make of it.
2. Each character becomes its initial symbol, which is the id of its token.
3. Most words end up as one token. A sequence of initial symbols is called a spelling, and those
   that merge into one token are found at bake time. So these words are looked up in a trie, and
   need no merging.
4. The other words are merged. `merges.py` has the loop, and says why it gives the same result as
   merging one pair at a time.

The loop's iterations grow with the length of a word, and text without spaces is one long word. So
long words are first cut into runs, at every place that no spelling in the text spans. If "ab" and
"ca" are the only spellings, "abcabb" has the runs "ab", "cab" and "b". A merge across a cut would
make a token whose spelling spans the cut. There is none, so each run can be merged as if it were a
word.
"""

import itertools
from collections.abc import Mapping

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import full, nonzero, previous, scatter, where
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.added_tokens import extract_whole_words
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.models.byte_fallback import byte_token_ids, to_byte_tokens
from onnxbake.graphs.tokenizer.models.merges import Merges, Pair, Symbols
from onnxbake.graphs.tokenizer.models.runs import run_starts
from onnxbake.graphs.tokenizer.models.whole_words import tokenize_words
from onnxbake.graphs.tokenizer.tables.lookup import look_up
from onnxbake.graphs.tokenizer.tables.trie import Trie
from onnxbake.graphs.tokenizer.tape import Tape, Tokens

_LONG_WORD = 32
"""If a word has more symbols than this, it pays to cut the batch's words into runs."""


class Bpe:
    """Compiles the `model` entry of a tokenizer.json. Calling it turns words into tokens."""

    def __init__(self, model: Step) -> None:
        if model["dropout"]:
            raise UnsupportedError("dropout in a BPE model")
        self._vocab: Mapping[str, int] = model["vocab"]
        self._prefix = model["continuing_subword_prefix"] or ""
        self._suffix = model["end_of_word_suffix"] or ""
        self._unk_id = self._vocab.get(model["unk_token"])
        self._fuse_unk = model["fuse_unk"]
        self._byte_ids = byte_token_ids(self._vocab) if model["byte_fallback"] else None
        if self._byte_ids and (self._prefix or self._suffix):
            raise UnsupportedError("byte_fallback in a BPE model with a prefix or a suffix")

        # A character's token has the prefix unless it is first in its word, as in "##a", and the
        # suffix if it is last, as in "a</w>". So there is a table of ids for each of four cases.
        self._ids_by_position = {
            (is_first, is_last): self._character_vocab(is_first, is_last)
            for is_first, is_last in itertools.product((False, True), repeat=2)
        }
        token_lengths = {token_id: len(token) for token, token_id in self._vocab.items()}
        self._merges = Merges(self._read_merges(model), token_lengths, self._initial_ids())
        # The keys of a trie are strings, so `chr` stands each symbol's id in for a character.
        singles = {(token_id,): token_id for token_id in sorted(self._initial_ids())}
        spellings = [*singles.items(), *self._merges.token_of_spelling.items()]
        self._spellings = Trie({"".join(map(chr, ids)): token_id for ids, token_id in spellings})
        self._whole_words = Trie(self._missed_by_merges()) if model["ignore_merges"] else None

    def __call__(self, tape: Tape) -> Tokens:
        if self._whole_words:
            tape = extract_whole_words(tape, self._whole_words)
        symbols = self._initial_symbols(tape)
        return Tokens.of(symbols, *tokenize_words(symbols, self._spellings, self._merge))

    def _merge(self, words: Tape) -> Array:
        """[length]: each token's id at its first position, and -1 elsewhere."""
        positions = nonzero(words.is_text)

        def cut_into_runs() -> Array:
            spellings = self._spellings.longest_spans(words.codes, positions)
            # A run that is too long to merge fails the call. For that, a symbol counts as one byte.
            return run_starts(spellings, full([words.length], 1))

        longest_word = (words.words.ends - words.words.starts).max()
        is_run_start = cond(longest_word > _LONG_WORD, cut_into_runs, lambda: words.is_word_start)
        is_run_start = is_run_start[positions]
        runs = is_run_start.cumsum() - 1
        unmerged = Symbols(words.codes[positions], positions)
        merged = self._merges.apply(unmerged, runs, run_count=is_run_start.sum())
        return scatter(full([words.length], -1), merged.positions, merged.ids)

    def _initial_symbols(self, tape: Tape) -> Tape:
        """The tape with each character replaced by its token's id. Markers stay as they are.

        A character without a token becomes its byte tokens under `byte_fallback`. Otherwise it
        becomes `unk_token`, or is dropped if the model has none.
        """
        ids = self._character_ids(tape)
        missing = tape.is_text & (ids < 0)
        symbols = tape.with_codes(where(tape.is_text, ids, tape.codes))

        def replace_missing() -> Tape:
            if self._byte_ids:
                byte_ids, source = to_byte_tokens(tape.codes, missing, self._byte_ids)
                longer = symbols.take(source)
                return longer.with_codes(where(missing[source], byte_ids, longer.codes))
            if self._unk_id is None:
                return symbols.keep(~missing)
            with_unk = symbols.with_codes(where(missing, self._unk_id, symbols.codes))
            is_fused = missing & previous(missing, False) & self._fuse_unk
            return with_unk.keep(~is_fused)

        return symbols.change_if(missing.any(), replace_missing)

    def _character_ids(self, tape: Tape) -> Array:
        """[length]: the id of each character's token, given its position in its word, or -1."""

        def ids_as(is_first: bool, is_last: bool) -> Array:
            vocab = self._ids_by_position[is_first, is_last]
            id_of_code = np.full(ROW, -1)  # `ROW` is also the number of code points.
            id_of_code[list(map(ord, vocab))] = list(vocab.values())
            return look_up(id_of_code, tape.codes)

        def ids_with_suffix(is_first: bool) -> Array:
            not_last = ids_as(is_first, is_last=False)
            if not self._suffix:
                return not_last
            return where(tape.is_word_end, ids_as(is_first, is_last=True), not_last)

        if not self._prefix:
            return ids_with_suffix(is_first=True)
        return where(
            tape.is_word_start, ids_with_suffix(is_first=True), ids_with_suffix(is_first=False)
        )

    def _character_vocab(self, is_first: bool, is_last: bool) -> dict[str, int]:
        """The id of each character that has a token for this position in a word."""
        prefix = "" if is_first else self._prefix
        suffix = self._suffix if is_last else ""
        return {
            character: token_id
            for token, token_id in self._vocab.items()
            if (character := token[len(prefix) :][:1]) and token == prefix + character + suffix
        }

    def _initial_ids(self) -> set[int]:
        """Every id that `_initial_symbols` can give."""
        ids = {token_id for vocab in self._ids_by_position.values() for token_id in vocab.values()}
        ids.update(self._byte_ids or ())
        if self._unk_id is not None:
            ids.add(self._unk_id)
        return ids

    def _missed_by_merges(self) -> dict[str, int]:
        """The tokens that merges do not make from their own text.

        `ignore_merges` matters only for these, since the other tokens are found by their spelling.
        """

        def merged_id(text: str) -> int | None:
            spelling = tuple(
                self._ids_by_position[index == 0, index == len(text) - 1].get(character, -1)
                for index, character in enumerate(text)
            )
            if len(spelling) == 1:
                return spelling[0]
            return self._merges.token_of_spelling.get(spelling)

        return {
            token: token_id
            for token, token_id in self._vocab.items()
            if token and merged_id(token) != token_id
        }

    def _read_merges(self, model: Step) -> dict[Pair, int]:
        """The merges as ids, in order of rank. The right part loses its prefix: a + ##b is ab."""
        vocab = self._vocab
        return {
            (vocab[left], vocab[right]): vocab[left + right[len(self._prefix) :]]
            for left, right in model["merges"]
        }
