"""`GraphTokenizer`, which runs the stages of a tokenizer in the order of the `tokenizers` library.

To encode, it extracts added tokens, normalizes, pre-tokenizes and runs the model. Post-processing
is a separate call, so that a task can truncate first. Each step is found in its stage's table by
its `type`, and adds its nodes to the graph that is being traced.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import full, nonzero, pad, where
from onnxbake.graphs.core.ragged import last_true, to_rows
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer import ascii_text
from onnxbake.graphs.tokenizer.added_tokens import extract_added_tokens
from onnxbake.graphs.tokenizer.decoders import DECODERS, cleanup, join, unsettled
from onnxbake.graphs.tokenizer.description import Step, Unicode, compiler_for, steps
from onnxbake.graphs.tokenizer.fill_token import refuse_fill_token
from onnxbake.graphs.tokenizer.models.bpe import Bpe
from onnxbake.graphs.tokenizer.models.sentencepiece_bpe import SentencePieceBpe
from onnxbake.graphs.tokenizer.models.unigram import SentencePieceUnigram, Unigram
from onnxbake.graphs.tokenizer.models.wordpiece import WordPiece
from onnxbake.graphs.tokenizer.normalizers import NORMALIZERS
from onnxbake.graphs.tokenizer.post_processors import POST_PROCESSORS
from onnxbake.graphs.tokenizer.post_processors.filling import PostProcessed as PostProcessed
from onnxbake.graphs.tokenizer.post_processors.filling import fill
from onnxbake.graphs.tokenizer.post_processors.offsets import trim_offsets
from onnxbake.graphs.tokenizer.post_processors.template import Slot, texts_alone
from onnxbake.graphs.tokenizer.pre_tokenizers import PRE_TOKENIZERS
from onnxbake.graphs.tokenizer.pre_tokenizers.metaspace import reads_origins
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Encoding
from onnxbake.graphs.tokenizer.tape import (
    DELETE,
    KEEP,
    SPLIT,
    TOKEN,
    Tape,
    Tokens,
    code_points,
)

MODELS: dict[str, Callable[[Step], Callable[[Tape], Tokens]]] = {
    "BPE": Bpe,
    "SentencePieceBPE": SentencePieceBpe,
    "SentencePieceUnigram": SentencePieceUnigram,
    "Unigram": Unigram,
    "WordPiece": WordPiece,
}


class Vocabulary(NamedTuple):
    """What decoding needs to know about each id."""

    tokens: Sequence[str]
    """The text of each id, as the decoder gets it."""

    skipped: frozenset[int]
    """The ids that decode to nothing: special tokens, and ids without a token."""


class GraphTokenizer:
    """A `Tokenizer` made of numeric `ai.onnx` operators. It also gives offsets and encodes pairs.

    `description` has the form that `tokenizers.Tokenizer.to_str` gives. `clean_up_spaces` is
    transformers' `clean_up_tokenization_spaces`. A text that holds `fill_token` is refused.
    """

    def __init__(
        self,
        description: Step,
        vocabulary: Vocabulary,
        unicode: Unicode,
        clean_up_spaces: bool,
        fill_token: str | None = None,
    ) -> None:
        self.description = description
        self.vocabulary = vocabulary
        self.fill_token = fill_token
        self.unicode = unicode
        self._clean_up_spaces = clean_up_spaces
        self._model = compiler_for(description["model"], MODELS, "model")(description["model"])
        post_processors = steps(description["post_processor"])
        self._trimming_steps = [step for step in post_processors if step.get("trim_offsets")]
        self.special_count = sum(slot.text is None for slot in self._template(pair=False))

    @scope("tokenizer")
    def encode(self, rows: Array, name: str, plain: Array | None = None) -> Array:
        tokens = self._tokens(rows, name, plain, with_offsets=False)
        return _in_rows(tokens, [tokens.codes - TOKEN], rows.size(0))[0]

    @scope("tokenizer")
    def encode_with_offsets(self, rows: Array, name: str, plain: Array | None = None) -> Encoding:
        """Like `encode`, but also gives the offsets and the word of each token."""
        tokens = self._tokens(rows, name, plain, with_offsets=True)
        # The model counts words through the whole batch. Count them from 0 in each row instead.
        words = tokens.words - tokens.words[last_true(tokens.codes == utf8.ROW)] - 1
        columns = [tokens.codes - TOKEN, tokens.starts, tokens.ends, words]
        return Encoding(*_in_rows(tokens, columns, rows.size(0)))

    def _tokens(self, rows: Array, name: str, plain: Array | None, with_offsets: bool) -> Tokens:
        rows = refuse_fill_token(rows, name, self.fill_token)
        pre_tokenizers = list(steps(self.description["pre_tokenizer"]))
        with_origins = with_offsets or plain is not None or any(map(reads_origins, pre_tokenizers))
        tape = self._normalized(rows, name, plain, with_origins)
        tape = self._run("pre_tokenizer", PRE_TOKENIZERS, pre_tokenizers, tape)
        with scope(self.description["model"]["type"]):
            return self._model(tape)

    def _normalized(self, rows: Array, name: str, plain: Array | None, with_origins: bool) -> Tape:
        """The rows as a tape, after the normalizer and with their added tokens extracted.

        A look-up stands in for as many of these steps as it can, if the text is simple ASCII.
        """
        normalizers = list(steps(self.description["normalizer"]))
        leading = list(takewhile(ascii_text.is_by_character, normalizers))
        others = normalizers[len(leading) :]
        raw, normalized = self._added_tokens(normalized=False), self._added_tokens(normalized=True)
        before_others, after_others = ([], normalized) if others else (normalized, [])

        def extract(tape: Tape, tokens: list[Step]) -> Tape:
            trims = bool(self._trimming_steps)
            return extract_added_tokens(tape, tokens, self.unicode, trims, plain)

        def in_full() -> Tape:
            tape = extract(Tape.of(utf8.decode(rows, name), with_origins), raw)
            return extract(self._run("normalizer", NORMALIZERS, leading, tape), before_others)

        characters = ascii_text.simple_characters(leading, raw, before_others, self.unicode)
        tape = ascii_text.unless_simple(rows, characters, with_origins, in_full)
        return extract(self._run("normalizer", NORMALIZERS, others, tape), after_others)

    @scope("post_processor")
    def add_special_tokens(self, ids: Array) -> Array:
        text = Encoding(ids, starts=ids, ends=ids, words=ids)  # Only the ids are read.
        return fill(self._template(pair=False), [text]).ids

    @scope("post_processor")
    def apply_template(self, *texts: Encoding) -> PostProcessed:
        """Post-process one text or a pair: add the special tokens, and trim offsets if so set.

        Truncate first, as the library does.
        """
        for step in self._trimming_steps:
            texts = tuple(trim_offsets(text, step, self.vocabulary.tokens) for text in texts)
        return fill(self._template(pair=len(texts) == 2), texts)

    def has_token_types(self, pair: bool) -> bool:
        """Whether `apply_template` gives a type above 0 in one text, or with `pair` also in two."""
        return any(slot.type_id for it in {False, pair} for slot in self._template(it))

    def pair_special_count(self) -> int:
        """How many special tokens `apply_template` adds to two texts."""
        return sum(slot.text is None for slot in self._template(pair=True))

    @scope("detokenizer")
    def decode(self, ids: Array, unfinished: Array | None = None) -> Array:
        tokens, skipped = self.vocabulary
        entries = [
            [] if token_id in skipped else [*code_points(token), SPLIT]
            for token_id, token in enumerate(tokens)
        ]
        # Start from nothing but `ROW` markers. Those around the rows are kept, and the others are
        # rewritten to the text of their id. Padding is dropped, as `NO_TOKEN` equals `DELETE`.
        ids = where(ids < len(tokens), ids, DELETE)  # A model may have more logits than tokens.
        decoders = list(steps(self.description["decoder"]))
        if unfinished is not None:
            ids = unsettled.drop_tokens(ids, unfinished, decoders, tokens, skipped)
        choices = pad(pad(ids, 1, 0, KEEP).reshape(-1), 0, 1, KEEP)
        tape = Tape(full([choices.size()], utf8.ROW)).rewrite(choices, entries)
        if self.description["decoder"] is None:
            tape = join.join_with_spaces(tape)
        tape = join.fuse(self._run("decoder", DECODERS, decoders, tape))
        if unfinished is not None:
            tape = unsettled.drop_text(tape, unfinished, decoders, self._clean_up_spaces)
        if self._clean_up_spaces:
            tape = cleanup.clean_up_spaces(tape)
        return utf8.encode(tape.codes)

    def _run(
        self,
        stage: str,
        compilers: Mapping[str, Callable[[Tape, Step, Unicode], Tape]],
        stage_steps: Sequence[Step],
        tape: Tape,
    ) -> Tape:
        for step in stage_steps:
            with scope(step["type"]):
                tape = compiler_for(step, compilers, stage)(tape, step, self.unicode)
        return tape

    def _added_tokens(self, normalized: bool) -> list[Step]:
        """The added tokens whose `normalized` flag has this value.

        Those with the flag are looked for after the normalizer, so their content is normalized too.
        """
        tokens = [t for t in self.description["added_tokens"] if t["normalized"] == normalized]
        if normalized and (normalizer := self.description["normalizer"]):
            contents = (self.unicode.normalize(normalizer, token["content"]) for token in tokens)
            tokens = [t | {"content": c} for t, c in zip(tokens, contents, strict=True) if c]
        return tokens

    def _template(self, pair: bool) -> list[Slot]:
        """The slots of the one post-processor that adds special tokens, or else the texts alone."""
        bare = texts_alone({}, pair)
        templates = [
            compiler_for(step, POST_PROCESSORS, "post_processor")(step, pair)
            for step in steps(self.description["post_processor"])
        ]
        first, *others = [template for template in templates if template != bare] or [bare]
        if others:
            raise UnsupportedError("a tokenizer with several post-processors that add tokens")
        return first


def _in_rows(tokens: Tokens, columns: Sequence[Array], row_count: Array) -> list[Array]:
    """Turn vectors with an entry for each token and marker into [rows, length], without markers."""

    def several() -> list[Array]:
        kept = nonzero(tokens.codes != SPLIT)
        is_row_marker = tokens.codes[kept] == utf8.ROW
        return [to_rows(column[kept], is_row_marker, NO_TOKEN) for column in columns]

    return cond(row_count == 1, lambda: [x[tokens.codes >= TOKEN][None] for x in columns], several)
