"""The tokenizer's stages, put in order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import concat, full, nonzero, pad, where
from onnxbake.graphs.core.ragged import compact, to_rows
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer import decoders
from onnxbake.graphs.tokenizer.added_tokens import mark_added_tokens
from onnxbake.graphs.tokenizer.description import Step, Unicode, compiler_for, steps
from onnxbake.graphs.tokenizer.normalizers import NORMALIZERS
from onnxbake.graphs.tokenizer.post_processors import POST_PROCESSORS, Template
from onnxbake.graphs.tokenizer.pre_tokenizers import PRE_TOKENIZERS
from onnxbake.graphs.tokenizer.seam import NO_TOKEN, Encoding
from onnxbake.graphs.tokenizer.stream import DELETE, KEEP, SPLIT, TOKEN, Pieces, Stream, code_points
from onnxbake.graphs.tokenizer.unigram import unigram

MODELS: dict[str, Callable[[Stream, Step], Pieces]] = {"Unigram": unigram}


@dataclass(frozen=True)
class GraphTokenizer:
    """A `Tokenizer` made of numeric `ai.onnx` operators."""

    description: Step
    """What `tokenizers.Tokenizer.to_str` gives."""

    unicode: Unicode
    clean_up_spaces: bool

    @property
    def special_count(self) -> int:
        return sum(isinstance(item, int) for item in self._template())

    @scope("tokenizer")
    def encode(self, rows: Array, name: str) -> Encoding:
        stream = Stream.of(utf8.decode(rows, name))
        stream = mark_added_tokens(stream, self._added_tokens(normalized=False))
        stream = self._run("normalizer", NORMALIZERS, stream)
        stream = mark_added_tokens(stream, self._added_tokens(normalized=True))
        stream = self._run("pre_tokenizer", PRE_TOKENIZERS, stream)
        model = self.description["model"]
        with scope(model["type"]):
            pieces = compiler_for(model, MODELS, "model")(stream, model)
        kept = nonzero(pieces.codes != SPLIT)
        opens = pieces.codes[kept] == utf8.ROW
        columns = (pieces.codes - TOKEN, pieces.starts, pieces.ends)
        return Encoding(*(to_rows(column[kept], opens, NO_TOKEN) for column in columns))

    @scope("tokenizer")
    def add_special_tokens(self, ids: Array) -> Array:
        rows = ids.size(0)
        parts = [
            ids if isinstance(item, str) else full([rows, 1], item) for item in self._template()
        ]
        joined = concat(parts, axis=1)
        return compact(joined, joined != NO_TOKEN, NO_TOKEN)

    @scope("detokenizer")
    def decode(self, ids: Array) -> Array:
        if self.description["decoder"] is None:
            raise UnsupportedError("a tokenizer without a decoder")
        texts = self._token_texts()
        ids = where(ids < len(texts), ids, DELETE)  # A model may have more logits than tokens.
        choices = pad(pad(ids, 1, 0, KEEP).reshape(-1), 0, 1, KEEP)
        rows = full([choices.size()], utf8.ROW)
        entries = [[] if text is None else [*code_points(text), SPLIT] for text in texts]
        stream = Stream(rows, rows).rewrite(choices, entries)
        stream = decoders.fuse(self._run("decoder", decoders.DECODERS, stream))
        if self.clean_up_spaces:
            stream = decoders.clean_up_spaces(stream)
        return utf8.encode(stream.codes)

    def _run(
        self,
        stage: str,
        compilers: Mapping[str, Callable[[Stream, Step, Unicode], Stream]],
        stream: Stream,
    ) -> Stream:
        for step in steps(self.description[stage]):
            with scope(step["type"]):
                stream = compiler_for(step, compilers, stage)(stream, step, self.unicode)
        return stream

    def _added_tokens(self, normalized: bool) -> list[Step]:
        """The tokens that are looked for before the normalizer, or those looked for after it."""
        tokens = [t for t in self.description["added_tokens"] if t["normalized"] == normalized]
        if normalized and (normalizer := self.description["normalizer"]):
            return [
                {**token, "content": self.unicode.normalize(normalizer, token["content"])}
                for token in tokens
            ]
        return tokens

    def _template(self) -> Template:
        template: Template = ["A"]
        for step in steps(self.description["post_processor"]):
            outer = compiler_for(step, POST_PROCESSORS, "post-processor")(step)
            template = [part for item in outer for part in (template if item == "A" else [item])]
        return template

    def _token_texts(self) -> list[str | None]:
        """Each id's text, or None for an id that decodes to nothing."""
        added = self.description["added_tokens"]
        texts = dict(enumerate(piece for piece, _ in self.description["model"]["vocab"]))
        texts |= {token["id"]: token["content"] for token in added}
        special = {token["content"] for token in added if token["special"]}
        known = {number: text for number, text in texts.items() if text not in special}
        return [known.get(number) for number in range(max(texts) + 1)]
