"""The WordPiece model: from the left of each word, take the longest token that fits.

In a word that is not one token, the longest token is found from every position at once. Following
these jumps from the start of each word then gives the positions at which tokens really start.
"""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import arange, maximum, table, where
from onnxbake.graphs.core.ragged import follow, last_true, mask_at
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.models.whole_words import tokenize_words
from onnxbake.graphs.tokenizer.tables.trie import Matches, Trie, longest_matches
from onnxbake.graphs.tokenizer.tape import Tape, Tokens


class WordPiece:
    """Compiles a `WordPiece` model. Calling it turns the words of a tape into tokens."""

    def __init__(self, model: Step) -> None:
        vocab, prefix = model["vocab"], model["continuing_subword_prefix"]
        if model["unk_token"] not in vocab:
            raise UnsupportedError("a WordPiece vocabulary without its unk_token")
        self._unk_id = vocab[model["unk_token"]]
        self._max_word_length = model["max_input_chars_per_word"]
        # The trie holds texts without the prefix too, so one walk finds both "ing" and "##ing".
        texts = [*dict.fromkeys([*vocab, *(piece.removeprefix(prefix) for piece in vocab)])]
        texts = [text for text in texts if 0 < len(text) <= self._max_word_length]
        self._trie = Trie({text: index for index, text in enumerate(texts)})
        # Each text has two ids, or -1: one for the start of a word, and one for inside it.
        self._first_ids = [vocab.get(text, -1) for text in texts]
        self._later_ids = [vocab.get(prefix + text, -1) for text in texts]

    def __call__(self, tape: Tape) -> Tokens:
        return Tokens.of(tape, *tokenize_words(tape, self._trie, self._split, self._first_ids))

    def _split(self, words: Tape) -> Array:
        """[length]: each token's id at its first position, and -1 elsewhere."""
        is_word_start, positions = words.is_word_start, arange(words.length)
        firsts = last_true(is_word_start)  # The first marker gets -1, which is a marker too.
        is_too_far = positions - firsts >= self._max_word_length
        # No token is found past the longest word, so a longer one gets stuck there.
        starts, ends, texts = self._trie.matches(where(is_too_far, ROW, words.codes))
        first_ids, later_ids = table([*self._first_ids, -1]), table(self._later_ids)
        ids = where(is_word_start[starts], first_ids[texts], later_ids[texts])
        ends, ids = longest_matches(Matches(starts, where(ids >= 0, ends, -1), ids), words.length)
        is_start = follow(maximum(ends, positions), is_word_start) & words.is_text

        # A word that reaches a place where no token fits is one `unk_token`.
        has_failed = mask_at(firsts[is_start & (ids < 0)], words.length)[firsts]
        unknown = where(is_word_start, self._unk_id, -1)
        return where(has_failed, unknown, where(is_start, ids, -1))
