"""The WordPiece model: from the left, the longest piece that fits."""

from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import arange, nonzero, scatter, table, where
from onnxbake.graphs.core.ragged import covered, follow, histogram
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.stream import Pieces, Stream
from onnxbake.graphs.tokenizer.tables.trie import Matches, Trie, longest


class WordPiece:
    def __init__(self, model: Step) -> None:
        vocab, prefix = model["vocab"], model["continuing_subword_prefix"]
        if model["unk_token"] not in vocab:
            raise UnsupportedError("a WordPiece vocabulary without its unk_token")
        self._unk_id, self._longest_word = (
            vocab[model["unk_token"]],
            model["max_input_chars_per_word"],
        )
        texts = [*dict.fromkeys([*vocab, *(piece.removeprefix(prefix) for piece in vocab)])]
        texts = [text for text in texts if text]
        self._trie = Trie({text: number for number, text in enumerate(texts)})
        # Two ids for each text: inside a word, and at its start.
        self._ids = [vocab.get(form, -1) for text in texts for form in (prefix + text, text)]

    def __call__(self, stream: Stream) -> Pieces:
        opens, size = stream.opens_piece, stream.length
        starts, ends, numbers = self._trie.matches(stream.codes)
        ids = table(self._ids)[2 * numbers + where(opens[starts], 1, 0)]
        usable = nonzero(ids >= 0)
        ends, ids = longest(Matches(starts[usable], ends[usable], ids[usable]), size)
        is_start = follow(where(ends >= 0, ends, arange(size)), opens | ~stream.is_text)

        # A word that is too long, or that gets stuck, is one unknown token.
        words = stream.words
        stuck = nonzero(is_start & stream.is_text & (ends < 0))
        failed = histogram(opens.cumsum()[stuck] - 1, words.starts.size()) > 0
        failed = nonzero(failed | (words.ends - words.starts > self._longest_word))
        ids = scatter(ids, words.starts[failed], self._unk_id)
        starts = nonzero(is_start & ~covered(words.starts[failed] + 1, words.ends[failed], size))
        return Pieces.of(stream, starts, ids[starts])
