"""The tokenizer's stages, put in order."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import concat, full, nonzero, pad, where
from onnxbake.graphs.core.ragged import compact, last_true, to_rows
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.added_tokens import mark_added_tokens
from onnxbake.graphs.tokenizer.decoders import DECODERS, cleanup, join
from onnxbake.graphs.tokenizer.description import Step, Unicode, compiler_for, steps
from onnxbake.graphs.tokenizer.fill_token import refuse_fill_token
from onnxbake.graphs.tokenizer.models.bpe import Bpe
from onnxbake.graphs.tokenizer.models.unigram import SentencePieceUnigram, Unigram
from onnxbake.graphs.tokenizer.models.wordpiece import WordPiece
from onnxbake.graphs.tokenizer.normalizers import NORMALIZERS
from onnxbake.graphs.tokenizer.post_processors import POST_PROCESSORS
from onnxbake.graphs.tokenizer.post_processors.offsets import trim_offsets
from onnxbake.graphs.tokenizer.post_processors.template import Slot, texts_alone
from onnxbake.graphs.tokenizer.pre_tokenizers import PRE_TOKENIZERS
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Encoding
from onnxbake.graphs.tokenizer.stream import (
    DELETE,
    KEEP,
    SPLIT,
    TOKEN,
    Pieces,
    Spans,
    Stream,
    code_points,
)

MODELS: dict[str, Callable[[Step], Callable[[Stream], Pieces]]] = {
    "BPE": Bpe,
    "SentencePieceUnigram": SentencePieceUnigram,
    "Unigram": Unigram,
    "WordPiece": WordPiece,
}


class Vocabulary(NamedTuple):
    tokens: Sequence[str]
    """The text of each id, as the decoder gets it."""

    skipped: frozenset[int]
    """The ids that decode to nothing."""


class Templated(NamedTuple):
    """One text or a pair, with the special tokens. All are [rows, length], padded with -1."""

    ids: Array
    type_ids: Array
    texts: Array
    """0 for a token of the first text, 1 for one of the second, and else -1."""

    starts: Array
    ends: Array
    words: Array


class GraphTokenizer:
    """A `Tokenizer` made of numeric `ai.onnx` operators, with offsets and pairs as well.

    `description` has the form that `tokenizers.Tokenizer.to_str` gives. A text that holds
    `fill_token` is refused.
    """

    def __init__(
        self,
        description: Step,
        vocabulary: Vocabulary,
        unicode: Unicode,
        clean_up_spaces: bool,
        fill_token: str | None = None,
    ) -> None:
        self.description, self.vocabulary, self.fill_token = description, vocabulary, fill_token
        self._unicode, self._clean_up_spaces = unicode, clean_up_spaces
        self._model = compiler_for(description["model"], MODELS, "model")(description["model"])
        self._trims = [s for s in steps(description["post_processor"]) if s.get("trim_offsets")]
        self.special_count = sum(slot.text is None for slot in self._template(pair=False))

    def encode(self, rows: Array, name: str, plain: Spans | None = None) -> Array:
        return self.encode_with_offsets(rows, name, plain).ids

    @scope("tokenizer")
    def encode_with_offsets(self, rows: Array, name: str, plain: Spans | None = None) -> Encoding:
        stream = Stream.of(utf8.decode(refuse_fill_token(rows, name, self.fill_token), name))
        stream = self._mark_added_tokens(stream, plain, normalized=False)
        stream = self._run("normalizer", NORMALIZERS, stream)
        stream = self._mark_added_tokens(stream, plain, normalized=True)
        stream = self._run("pre_tokenizer", PRE_TOKENIZERS, stream)
        with scope(self.description["model"]["type"]):
            pieces = self._model(stream)
        kept = nonzero(pieces.codes != SPLIT)
        opens = pieces.codes[kept] == utf8.ROW
        words = pieces.words - pieces.words[last_true(pieces.codes == utf8.ROW)] - 1
        columns = (pieces.codes - TOKEN, pieces.starts, pieces.ends, words)
        return Encoding(*(to_rows(column[kept], opens, NO_TOKEN) for column in columns))

    def add_special_tokens(self, ids: Array) -> Array:
        return self._fill_template([Encoding(ids, *[ids * 0] * 3)]).ids

    @scope("post_processor")
    def apply_template(self, *texts: Encoding) -> Templated:
        """Also trims the offsets, if the tokenizer does. That comes after any cutting."""
        for step in self._trims:
            texts = tuple(trim_offsets(text, step, self.vocabulary.tokens) for text in texts)
        return self._fill_template(texts)

    def special_tokens_of_a_pair(self) -> int:
        return sum(slot.text is None for slot in self._template(pair=True))

    @scope("tokenizer")
    def _fill_template(self, texts: Sequence[Encoding]) -> Templated:
        rows = texts[0].ids.size(0)

        def filled(slot: Slot) -> Templated:
            if slot.text is None:
                values = (slot.token or 0, slot.type_id, -1, 0, 0, -1)
                return Templated(*(full([rows, 1], value) for value in values))
            ids, *places = texts[slot.text]
            return Templated(ids, ids * 0 + slot.type_id, ids * 0 + slot.text, *places)

        parts = [filled(slot) for slot in self._template(pair=len(texts) == 2)]
        joined = Templated(*(concat(list(column), axis=1) for column in zip(*parts, strict=True)))
        return Templated(*(compact(column, joined.ids != NO_TOKEN, -1) for column in joined))

    @scope("detokenizer")
    def decode(self, ids: Array) -> Array:
        tokens, skipped = self.vocabulary
        entries = [[] if n in skipped else [*code_points(t), SPLIT] for n, t in enumerate(tokens)]
        ids = where(ids < len(tokens), ids, DELETE)  # A model may have more logits than tokens.
        choices = pad(pad(ids, 1, 0, KEEP).reshape(-1), 0, 1, KEEP)
        rows = full([choices.size()], utf8.ROW)
        stream = Stream(rows, rows).rewrite(choices, entries)
        if self.description["decoder"] is None:
            stream = join.join_with_spaces(stream)
        stream = join.fuse(self._run("decoder", DECODERS, stream))
        if self._clean_up_spaces:
            stream = cleanup.clean_up_spaces(stream)
        return utf8.encode(stream.codes)

    def _run(
        self,
        stage: str,
        compilers: Mapping[str, Callable[[Stream, Step, Unicode], Stream]],
        stream: Stream,
    ) -> Stream:
        for step in steps(self.description[stage]):
            with scope(step["type"]):
                stream = compiler_for(step, compilers, stage)(stream, step, self._unicode)
        return stream

    def _mark_added_tokens(self, stream: Stream, plain: Spans | None, normalized: bool) -> Stream:
        """Some are looked for before the normalizer, and the others, normalized, after it."""
        tokens = [t for t in self.description["added_tokens"] if t["normalized"] == normalized]
        if normalized and (normalizer := self.description["normalizer"]):
            contents = (self._unicode.normalize(normalizer, token["content"]) for token in tokens)
            tokens = [t | {"content": c} for t, c in zip(tokens, contents, strict=True) if c]
        return mark_added_tokens(stream, tokens, self._unicode, bool(self._trims), plain)

    def _template(self, pair: bool) -> list[Slot]:
        plain = texts_alone({}, pair)
        templates = [
            compiler_for(step, POST_PROCESSORS, "post_processor")(step, pair)
            for step in steps(self.description["post_processor"])
        ]
        first, *more = [template for template in templates if template != plain] or [plain]
        if more:
            raise UnsupportedError("a tokenizer with several post-processors that add tokens")
        return first
