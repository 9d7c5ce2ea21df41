"""The tokens of a text for static embeddings, whose mean is the text's vector.

Such a text is a bag of tokens: their order does not count, and no special ones are added.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from onnxbake.graphs.core.array import INT64, UINT8, Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, full, where
from onnxbake.graphs.models.encoder.packs import Sequences
from onnxbake.graphs.tasks.encode.prompts import text_of
from onnxbake.graphs.tasks.encode.reader import CallInputs, token_counts
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN


@dataclass(frozen=True, kw_only=True)
class Bags:
    """The last two fields are Model2Vec's rules. sentence-transformers has neither."""

    prompts: Sequence[str]
    """The text of each prompt, by its number."""

    empty_id: int
    """The row of zeros that a text without tokens gets."""

    unknown_id: int | None = None
    """A token that is left out, once the text has been cut."""

    token_characters: int | None = None
    """A text is first cut to this many characters for each token that it may have."""

    def sequences(self, call: CallInputs, prompt: Array) -> Sequences:
        prefix = text_of(prompt, self.prompts)

        def tokenize(inputs: Mapping[str, Array], limit: Array) -> tuple[Array, Array]:
            texts = inputs["text"] if prefix is None else utf8.prefixed(inputs["text"], prefix)
            lost_text = None
            if self.token_characters is not None:
                texts, lost_text = _first_characters(texts, limit * self.token_characters)
            ids = call.reader.tokenizer.encode(texts, "text")
            lost_tokens = token_counts(ids) > limit
            ids = call.cut(ids, limit).ids
            if self.unknown_id is not None:
                ids = where(ids == self.unknown_id, NO_TOKEN, ids)
            stand_in = where(token_counts(ids) == 0, self.empty_id, NO_TOKEN)
            ids = concat([ids, stand_in[:, None]], axis=1)
            return lost_tokens if lost_text is None else lost_tokens | lost_text, ids

        return call.unwrapped(tokenize, shortest=1)


def _first_characters(rows: Array, count: Array) -> list[Array]:
    """Return the first `count` characters of each row of UTF-8, and which rows had more."""

    def cut() -> list[Array]:
        data = rows[:, : 4 * count + 1].astype(INT64)  # No character has more than 4 bytes.
        starts_character = (data & 0xC0) != 0x80
        is_kept = starts_character.cumsum(1) <= count
        kept = where(is_kept, data, utf8.PADDING)
        return [kept[:, : is_kept.sum(1).max()].astype(UINT8), (kept != data).any(1)]

    return cond(rows.size(1) > count, cut, lambda: [rows, full([rows.size(0)], False)])
