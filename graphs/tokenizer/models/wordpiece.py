"""The WordPiece model: from the left of each word, take the longest token that fits.

The longest token is found from every position at once. Following these jumps from the start of each
word then gives the positions at which tokens really start.
"""

from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import arange, nonzero, scatter, table, where
from onnxbake.graphs.core.ragged import covered, follow, histogram
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.stream import Stream, Tokens
from onnxbake.graphs.tokenizer.tables.trie import Matches, Trie, longest_matches


class WordPiece:
    """Compiles a `WordPiece` model. Calling it turns the words of a stream into tokens."""

    def __init__(self, model: Step) -> None:
        vocab, prefix = model["vocab"], model["continuing_subword_prefix"]
        if model["unk_token"] not in vocab:
            raise UnsupportedError("a WordPiece vocabulary without its unk_token")
        self._unk_id = vocab[model["unk_token"]]
        self._max_word_length = model["max_input_chars_per_word"]
        # The trie holds texts without the prefix too, so one walk finds both "ing" and "##ing".
        texts = [*dict.fromkeys([*vocab, *(piece.removeprefix(prefix) for piece in vocab)])]
        texts = [text for text in texts if text]
        self._trie = Trie({text: index for index, text in enumerate(texts)})
        # Each text has two ids, or -1: one for inside a word, and one for its start.
        self._ids = [vocab.get(form, -1) for text in texts for form in (prefix + text, text)]

    def __call__(self, stream: Stream) -> Tokens:
        is_word_start = stream.is_word_start
        size = stream.length
        starts, ends, text_indices = self._trie.matches(stream.codes)
        ids = table(self._ids)[2 * text_indices + where(is_word_start[starts], 1, 0)]
        usable = nonzero(ids >= 0)
        ends, ids = longest_matches(Matches(starts[usable], ends[usable], ids[usable]), size)
        next_start = where(ends >= 0, ends, arange(size))
        is_start = follow(next_start, is_word_start | ~stream.is_text)

        # A word that is too long, or that reaches a place where no token fits, is one `unk_token`.
        words = stream.words
        stuck = nonzero(is_start & stream.is_text & (ends < 0))
        failed = histogram(is_word_start.cumsum()[stuck] - 1, words.starts.size()) > 0
        failed = nonzero(failed | (words.ends - words.starts > self._max_word_length))
        ids = scatter(ids, words.starts[failed], self._unk_id)
        starts = nonzero(is_start & ~covered(words.starts[failed] + 1, words.ends[failed], size))
        return Tokens.of(stream, starts, ids[starts])
