"""Most words are one token. So all are looked up first, and a model splits only the others."""

from collections.abc import Callable, Sequence

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import full, nonzero, previous, scatter, table, where
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.tables.trie import Trie
from onnxbake.graphs.tokenizer.tape import Tape


def tokenize_words(
    tape: Tape,
    words: Trie,
    split: Callable[[Tape], Array],
    id_of_value: Sequence[int] | None = None,
) -> tuple[Array, Array]:
    """Make a token of each word that is in the trie `words`, and have `split` cut up the others.

    Returns the start and the id of each token and marker, for `Tokens.of`. `split` gets the other
    words between markers. It returns a vector as long as that tape, with each token's id at its
    first position and -1 elsewhere. If the trie's values are not ids, `id_of_value` has the id for
    each, or -1 for a key that is to be split even as a whole word.
    """
    is_marker = tape.codes >= ROW
    starts, ids, numbers = words.parts(tape.codes, is_marker | previous(is_marker, True))
    if id_of_value is not None:
        ids = table([*id_of_value, -1])[ids]
    ids = where(is_marker[starts], 0, ids)  # Any id will do for a marker.

    def with_the_others() -> tuple[Array, Array]:
        in_other_word = (ids < 0)[numbers]
        positions = nonzero(in_other_word | previous(in_other_word, True))
        pieces = split(Tape(tape.codes[positions]))
        by_position = scatter(full([tape.length], -1), starts, ids)
        by_position = scatter(by_position, positions, pieces, reduction="max")
        all_starts = nonzero(by_position >= 0)
        return all_starts, by_position[all_starts]

    return cond(ids.min() < 0, with_the_others, lambda: (starts, ids))
