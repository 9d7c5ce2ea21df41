"""Holds back the end of an unfinished text, as far as later tokens could still change it.

Most decoders only ever add to the text when a token is added. These three can change its end:

- `ByteLevel` writes U+FFFD for a character whose last bytes have not come yet.
- `ByteFallback` decodes a run of byte tokens as a whole, and one bad byte spoils all of it.
- `clean_up_tokenization_spaces` removes a space depending on what follows it.
"""

from collections.abc import Collection, Sequence
from itertools import dropwhile

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import following, isin, table, where
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.byte_level import REPLACEMENT
from onnxbake.graphs.tokenizer.decoders.byte_fallback import BYTE_OF_TOKEN
from onnxbake.graphs.tokenizer.decoders.cleanup import CLEANED_CHARACTERS
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN
from onnxbake.graphs.tokenizer.tape import Tape

_JOINING = ("Fuse", "ByteLevel")
"""After one of these, a step sees the whole text as one token."""

_SAFE_WHEN_JOINED = ("Fuse", "Metaspace", "Strip", "StripSpaces")
"""These change single characters, or remove some at an end, which later text only brings back."""


def drop_tokens(
    ids: Array,
    unfinished: Array,
    decoders: Sequence[Step],
    tokens: Sequence[str],
    skipped: Collection[int],
) -> Array:
    """Return `ids` [rows, length] without a last run of byte tokens, if `unfinished`."""
    if not _has(decoders, "ByteFallback"):
        return ids
    ends_run = [n not in skipped and token not in BYTE_OF_TOKEN for n, token in enumerate(tokens)]
    is_followed = op.CumSum(table([*ends_run, False])[ids], 1, reverse=1) > 0  # -1 picks `False`.
    return where(is_followed | ~unfinished, ids, NO_TOKEN)


def drop_text(
    tape: Tape, unfinished: Array, decoders: Sequence[Step], clean_up_spaces: bool
) -> Tape:
    """Return the decoded `tape` without its unsettled end, if the text is `unfinished`."""
    _refuse_rewriting_joined_text(decoders)
    if _has(decoders, "ByteLevel"):
        is_incomplete = (tape.codes == REPLACEMENT) & (following(tape.codes, ROW) == ROW)
        tape = tape.keep(~(is_incomplete & unfinished))
    if clean_up_spaces:
        # A pattern that later text completes must start at a space in the last run of these.
        is_other = ~isin(tape.codes, constant(sorted(map(ord, CLEANED_CHARACTERS)), INT64))
        in_last_run = ~is_other & (tape.codes[next_true(is_other)] == ROW)
        from_space_on = last_true(tape.codes == ord(" ")) > last_true(is_other)
        tape = tape.keep(~(in_last_run & from_space_on & unfinished))
    return tape


def _has(decoders: Sequence[Step], kind: str) -> bool:
    return any(step["type"] == kind for step in decoders)


def _refuse_rewriting_joined_text(decoders: Sequence[Step]) -> None:
    """Refuse a step whose pattern could span tokens, since nothing above holds such text back."""
    _, *later = list(dropwhile(lambda step: step["type"] not in _JOINING, decoders)) or [{}]
    for step in later:
        is_one_character = len(step.get("pattern", {}).get("String", "")) == 1
        if step["type"] not in _SAFE_WHEN_JOINED and not is_one_character:
            feature = f"streaming with a decoder that applies {step['type']} to the joined tokens"
            raise UnsupportedError(feature, "bake without --with stream")
