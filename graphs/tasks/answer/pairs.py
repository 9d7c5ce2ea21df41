"""Tokenizes the questions and their contexts. The tokens lie end to end, without padding."""

from dataclasses import dataclass

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import in_groups
from onnxbake.graphs.core.functions import full, maximum, minimum, nonzero
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import Texts, group_size, row_count
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Encoding
from onnxbake.graphs.tokenizer.segments import character_starts


@dataclass(frozen=True)
class Pairs:
    """All the questions and contexts of a call. A row is one question with its context."""

    tokens: Encoding
    """Flat vectors that hold the first question, its context, the second question, and so on."""

    question_lengths: Array
    context_lengths: Array
    """[rows], in tokens."""

    codes: Array
    """The contexts as one vector of code points, with the separator `utf8.ROW` before each."""

    is_character_start: Array
    """Which of the `codes` start a character as a reader sees it, such as an emoji."""

    def context_starts(self) -> Array:
        """[rows]: where each context starts in `tokens`, and so where its question ends."""
        return (self.question_lengths + self.context_lengths).cumsum() - self.context_lengths

    def context_code_starts(self) -> Array:
        """[rows]: where each context starts in `codes`."""
        return nonzero(self.codes == utf8.ROW) + 1


def pair_count(questions: Texts, contexts: Texts) -> Array:
    """Return the number of rows, behind checks that both inputs agree and are within the limits."""
    count = row_count(contexts, "context")
    message = "question and context must have the same number of rows: repeat the one that is short"
    count = require(count, questions.count == count, message)
    size = count * maximum(questions.width, contexts.width)
    message = "rows x the longest question or context must be at most 16 MiB: split the batch"
    return require(count, size <= limits.PAIR_BYTES, message)


def read_pairs(tokenizer: GraphTokenizer, questions: Texts, contexts: Texts, count: Array) -> Pairs:
    """Tokenize `count` rows. They are read in groups, which bounds the tokenizer's memory."""

    def read(rows: slice) -> list[Array]:
        question, context = questions.read(rows), contexts.read(rows)
        codes = utf8.decode(context, "context")
        # Decoding each side first makes an error about invalid UTF-8 name the right input.
        both = after(utf8.interleaved(question, context), utf8.decode(question, "question"), codes)
        encoding = tokenizer.encode_with_offsets(both, "context")
        is_token = encoding.ids != NO_TOKEN
        flat = (column.reshape(-1)[is_token.reshape(-1)] for column in encoding)
        return [character_starts(codes[:-1], tokenizer.unicode), codes[:-1], is_token.sum(1), *flat]

    size = minimum(group_size(questions), group_size(contexts))
    no_rows = [full([0], 0) for _ in range(2 + len(Encoding._fields))]
    is_start, codes, lengths, *tokens = in_groups(count, size, read, [full([0], False), *no_rows])
    return Pairs(Encoding(*tokens), lengths[0::2], lengths[1::2], codes, is_start)
