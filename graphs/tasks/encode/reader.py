"""Turns the caller's texts, or pairs of texts, into the sequences that an encoder reads.

A bake makes one `Reader`. A task's graph makes `CallInputs` of it, and asks those for `singles` or
`pairs`. Both tokenize the texts, truncate them, add the special tokens and drop the padding. A task
that cuts long texts into windows does those steps itself, and hands its tokens to `sequences`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from onnxbake.graphs import limits
from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import cond, in_groups
from onnxbake.graphs.core.functions import arange, full, maximum, minimum, pad, where
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.models.encoder.packs import EncoderRunner, Sequences
from onnxbake.graphs.parameters import Parameter, Value
from onnxbake.graphs.tasks.encode.windows import token_ranges
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import Io, Texts, group_size, row_count, text_input
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer, PostProcessed
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Encoding

_Tokenized: TypeAlias = tuple[Array, PostProcessed]
"""Which of some texts were truncated, and their tokens."""

_TokenizeUnwrapped: TypeAlias = Callable[[Mapping[str, Array], Array], tuple[Array, Array]]
"""Takes some rows of each text input, by its name, and the most tokens that a row may have.

Returns which rows were truncated, and their ids, among which `NO_TOKEN` may stand anywhere.
"""


@dataclass(frozen=True, kw_only=True)
class Reader:
    """An encoder with its tokenizer, and what the bake has chosen for the bundle's inputs."""

    runner: EncoderRunner
    tokenizer: GraphTokenizer
    reads_token_types: bool
    truncates_left: bool
    max_positions: int
    io: Io
    exposed: Collection[str]
    defaults: Mapping[str, Value]

    def sequences(
        self, ids: Array, type_ids: Array | None, lengths: Array, *, shortest: int | None = None
    ) -> Sequences:
        """Return the encoder's input. An empty sequence or an unknown token id fails a call.

        `shortest` is the fewest tokens of a sequence, if those are not the special ones.
        """
        vocab_size = self.runner.encoder.vocab_size
        shortest = self.tokenizer.special_count if shortest is None else shortest
        if len(self.tokenizer.vocabulary.tokens) > vocab_size:
            problem = "a text has a token that the model has no embedding for"
            ids = require(ids, (ids < vocab_size).all(), f"{problem}: resize the embeddings")
        if shortest == 0:
            message = "a text must have at least one token, as this tokenizer adds none"
            lengths = require(lengths, (lengths > 0).all(), message)
        return Sequences(ids, type_ids if self.reads_token_types else None, lengths, shortest)


class CallInputs:
    """Adds the graph's inputs for the texts and the parameters, and checks their sizes.

    `other` maps the name of a second text input, such as "query", to its description. A caller
    gives that input a row for each text, or one row for all of them.
    """

    @scope("inputs")
    def __init__(
        self, reader: Reader, parameters: Mapping[str, Parameter], other: Mapping[str, str] = {}
    ) -> None:
        self.reader = reader
        self._texts = text_input("text", reader.io, "The texts.")
        self.others = {name: text_input(name, reader.io, doc) for name, doc in other.items()}
        count, width = row_count(self._texts, "text"), self._texts.width
        self._group_size = group_size(self._texts)
        for name, texts in self.others.items():
            message = f"{name} must have one row, or as many as text"
            count = require(count, (texts.count <= 1) | (texts.count == count), message)
            width = maximum(width, texts.width)
            self._group_size = minimum(self._group_size, group_size(texts))
        message = "rows x the longest text must be at most 16 MiB: split the batch"
        count = require(count, count * width <= limits.PAIR_BYTES, message)
        vocab_size = reader.runner.encoder.vocab_size
        self.arguments = Arguments(parameters, reader.exposed, reader.defaults, vocab_size, count)
        self.count = self.arguments.checked(count)

    def read(self, body: Callable[[Array, slice], list[Array]], empty: list[Array]) -> list[Array]:
        """Run `body` on the UTF-8 of a few texts at a time, which bounds the tokenizer's memory.

        `body` receives the texts and their slice of rows, and its results are concatenated. `empty`
        is the result for no texts, which fixes the types and the ranks.
        """
        size = self._group_size
        return in_groups(self.count, size, lambda rows: body(self._texts.read(rows), rows), empty)

    @scope("tokens")
    def singles(self, prefix: Array | None = None) -> Sequences:
        """Tokenize each text, with the UTF-8 `prefix` [1, width] in front of it."""
        reader = self.reader
        room = self._room(reader.tokenizer.special_count)

        def tokenize(texts: Array, _: slice) -> _Tokenized:
            if prefix is not None:
                texts = utf8.prefixed(texts, prefix)
            ids = reader.tokenizer.encode(texts, "text")
            lengths = token_counts(ids)
            tokens = reader.tokenizer.apply_template(self.cut(ids, room))
            return lengths > room, tokens

        return self._tokenized(tokenize, pair=False)

    @scope("tokens")
    def pairs(
        self, name: str, *, comes_first: bool, is_optional: bool, prefix: Array | None = None
    ) -> Sequences:
        """Tokenize each text as a pair with its row of the input `name`.

        `comes_first` puts that input before the text, as a reranker wants its query. If it
        `is_optional`, a text whose partner is empty or missing is tokenized as a single one. The
        UTF-8 `prefix` [1, width] goes in front of that input.
        """
        tokenizer, others = self.reader.tokenizer, self.others[name]
        pair_room = self._room(tokenizer.pair_special_count())
        if not is_optional:
            pair_room = self._requiring(name, pair_room)

        def tokenize(texts: Array, rows: slice) -> _Tokenized:
            other = _rows_of(others, rows, texts.size(0))
            if prefix is not None:
                other = utf8.prefixed(other, prefix)
            both = utf8.interleaved(*((other, texts) if comes_first else (texts, other)))
            # Both sides are tokenized at once, which would blame invalid UTF-8 on `text`. So the
            # other side is checked first, under its own name.
            ids = tokenizer.encode(after(both, utf8.decode(other, name)), "text")
            first, second = ids[0::2], ids[1::2]
            lengths = token_counts(first), token_counts(second)
            kept = _longest_first(*lengths, pair_room)
            tokens = tokenizer.apply_template(*map(self.cut, (first, second), kept))
            truncated = lengths[0] + lengths[1] > pair_room
            if is_optional:
                room = self._room(tokenizer.special_count)
                alone = tokenizer.apply_template(self.cut(first, room))
                is_pair = utf8.has_text(other)
                tokens = PostProcessed(*map(lambda *two: _choose(is_pair, *two), tokens, alone))
                truncated = where(is_pair, truncated, lengths[0] > room)
            return truncated, tokens

        return self._tokenized(tokenize, pair=True)

    @scope("tokens")
    def unwrapped(self, tokenize: _TokenizeUnwrapped, shortest: int) -> Sequences:
        """Leave it to `tokenize` to make a sequence of each row. No special tokens are added.

        `shortest` is 1 if no sequence can be empty, and else 0.
        """
        limit = self._room(0)
        for name in self.others:
            limit = self._requiring(name, limit)

        def read(texts: Array, rows: slice) -> list[Array]:
            others = {name: _rows_of(it, rows, texts.size(0)) for name, it in self.others.items()}
            truncated, ids = tokenize({"text": texts, **others}, limit)
            return [truncated, ids.reshape(-1)[(ids > NO_TOKEN).reshape(-1)], token_counts(ids)]

        truncated, ids, lengths = self.read(read, [full([0], False), full([0], 0), full([0], 0)])
        add_truncated(truncated)
        return self.reader.sequences(ids, None, lengths, shortest=shortest)

    def _requiring(self, name: str, x: Array) -> Array:
        """Return `x`, or fail a call that has texts and no row of the input `name`."""
        is_given = (self.others[name].count > 0) | (self.count == 0)
        return require(x, is_given, f"{name} must have one row, or as many as text")

    def _tokenized(self, tokenize: Callable[[Array, slice], _Tokenized], pair: bool) -> Sequences:
        """Run `tokenize` on all the texts, and add the graph's output `truncated`."""
        # Token types are left out if the model ignores them, or if they are all 0.
        has_types = self.reader.reads_token_types and self.reader.tokenizer.has_token_types(pair)

        def read(texts: Array, rows: slice) -> list[Array]:
            truncated, tokens = tokenize(texts, rows)
            ids, type_ids, lengths = flattened(tokens)
            return [truncated, ids, lengths, *([type_ids] if has_types else [])]

        empty = [full([0], False), *[full([0], 0)] * (3 if has_types else 2)]
        truncated, ids, lengths, *types = self.read(read, empty)
        add_truncated(truncated)
        return self.reader.sequences(ids, types[0] if has_types else None, lengths)

    @scope("tokens")
    def paired_with_each(self, seconds: Array, no_room: str) -> Sequences:
        """Pair the first text with each row of the UTF-8 `seconds`, then the next text, and so on.

        Everything is tokenized only once. Only the texts are cut, so a call fails with the message
        `no_room` if a row of `seconds` would leave nothing of them.
        """
        tokenizer, size, count = self.reader.tokenizer, self._group_size, seconds.size(0)
        room = self._room(tokenizer.pair_special_count())

        def tokenize(rows: slice) -> list[Array]:
            """`seconds` is a group before the texts, so that one copy of the tokenizer serves."""
            own = slice(rows.start - size, rows.stop - size)
            texts = cond(rows.start == 0, lambda: seconds, lambda: self._texts.read(own))
            ids = tokenizer.encode(texts, "text")
            return [self.cut(ids, room).ids, token_counts(ids)]

        ids, lengths = in_groups(self.count + size, size, tokenize, [full([0, 0], 0), full([0], 0)])
        longest = require(lengths[:count].max(), lengths[:count].max() < room, no_room)
        add_truncated(lengths[count:] > room - longest)
        text_ids, second_ids, text_room = ids[count:], ids[:count, :longest], room - lengths[:count]

        def join(rows: slice) -> list[Array]:
            pairs = rows.start + arange(rows.stop - rows.start)
            first = self.cut(text_ids[pairs // count], text_room[pairs % count])
            second = Encoding(*[second_ids[pairs % count]] * 4)
            return flattened(tokenizer.apply_template(first, second))

        pairs = after(self.count * count, longest)
        return self.reader.sequences(*in_groups(pairs, limits.ROWS, join, [full([0], 0)] * 3))

    def _room(self, special_count: int) -> Array:
        """Return how many tokens a sequence may have beside its special ones, in this call."""
        most = self.reader.max_positions
        return self.room(
            minimum(self.arguments.single("max_input_length", most), most), special_count
        )

    def room(self, limit: Array, special_count: int) -> Array:
        """Return `limit` minus the special tokens. A call fails if that leaves no room."""
        room = limit - special_count
        message = f"max_input_length must be above the {special_count} special tokens"
        return require(room, room > 0, message)

    def cut(self, ids: Array, most: Array) -> Encoding:
        """Truncate each row of `ids` to `most` tokens, which is a scalar or [rows].

        `apply_template` takes an `Encoding`, so the ids stand in for its offsets, which go unused.
        """
        if most.ndim == 0 and not self.reader.truncates_left:
            return Encoding(*[ids[:, :most]] * 4)
        kept = minimum(token_counts(ids), most)
        starts = arange(ids.size(0)) * ids.size(1)
        if self.reader.truncates_left:
            starts = starts + token_counts(ids) - kept
        return token_ranges(Encoding(*[ids] * 4), starts, kept)


def add_truncated(truncated: Array) -> None:
    add_output("truncated", truncated, ["batch"], "Whether the input was cut.")


def token_counts(ids: Array) -> Array:
    return (ids > NO_TOKEN).sum(1)


def flattened(tokens: PostProcessed, more: Sequence[Array] = ()) -> list[Array]:
    """Drop the padding of `tokens`. Return their ids and types end to end, and each row's length.

    The arrays in `more` are padded like the tokens, such as their offsets, and follow flattened.
    """
    is_token = (tokens.ids > NO_TOKEN).reshape(-1)
    ids, type_ids, *rest = (x.reshape(-1)[is_token] for x in (tokens.ids, tokens.type_ids, *more))
    return [ids, type_ids, token_counts(tokens.ids), *rest]


def _longest_first(first: Array, second: Array, room: Array) -> tuple[Array, Array]:
    """Return the lengths that a pair keeps, by the `tokenizers` library's rule of that name.

    The shorter text keeps at most half of the `room`, and the longer one gets the rest.
    """
    shorter = minimum(minimum(first, second), room // 2)
    longer = minimum(maximum(first, second), room - shorter)
    return where(first > second, longer, shorter), where(first > second, shorter, longer)


def _rows_of(texts: Texts, rows: slice, count: Array) -> Array:
    """Return the UTF-8 of a second input that goes with these `count` `rows` of the first.

    A single row is repeated. If the caller gave none, an added row of padding is repeated instead.
    """
    is_shared = texts.count <= 1
    found = texts.read(slice(where(is_shared, 0, rows.start), where(is_shared, 1, rows.stop)))
    return pad(found, 0, 1, utf8.PADDING, axis=0)[where(is_shared, 0, arange(count))]


def _choose(is_first: Array, first: Array, second: Array) -> Array:
    """Return the row of `first` where `is_first`, and else of `second`. Both are padded with -1."""
    width = maximum(first.size(1), second.size(1))
    return where(is_first[:, None], *(pad(x, 0, width - x.size(1), -1) for x in (first, second)))
