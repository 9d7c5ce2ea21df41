"""Added tokens, such as `<|endoftext|>`, which are extracted before the model sees the text.

Each occurrence is replaced by a `TOKEN` marker, which the later steps leave alone.
"""

from collections.abc import Sequence

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import (
    arange,
    maximum,
    nonzero,
    pad,
    previous,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import Spans, covered, last_true, mask_at, next_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.whitespace import word_characters
from onnxbake.graphs.tokenizer.tables.lookup import flags, member
from onnxbake.graphs.tokenizer.tables.trie import Matches, Trie, longest_matches
from onnxbake.graphs.tokenizer.tape import SPLIT, TOKEN, Tape, leftmost_matches


def extract_added_tokens(
    tape: Tape,
    tokens: Sequence[Step],
    unicode: Unicode,
    trim_offsets: bool,
    plain: Array | None,
) -> Tape:
    """Replace the occurrences of each token's `content` by markers, leftmost and longest first.

    With `single_word`, a token is not extracted next to a word character. With `lstrip` or `rstrip`
    it swallows the white space on that side, and its offsets include that space unless
    `trim_offsets` is set. A special token with a character in the mask `plain` stays text.
    """
    if not tokens:
        return tape
    contents = [token["content"] for token in tokens]
    if len(set(contents)) < len(contents):
        raise UnsupportedError("a pair of added tokens that the normalizer makes equal")
    if any(token["rstrip"] for token in tokens) and any(text[0].isspace() for text in contents):
        raise UnsupportedError("rstrip beside an added token that starts with a space")
    trie = Trie({text: index for index, text in enumerate(contents)})
    matches = trie.matches(tape.codes)

    def any_has_flag(flag: str) -> bool:
        return any(token[flag] for token in tokens)

    def has_flag(flag: str, indices: Array) -> Array:
        return flags([token[flag] for token in tokens])[indices]

    if plain is not None and any_has_flag("special"):
        stays_text = has_flag("special", matches.values) & _overlaps(matches, tape, plain)
        matches = Matches(*(column[~stays_text] for column in matches))

    def extracted() -> Tape:
        all_ends, all_indices = longest_matches(matches, tape.length)
        starts, ends = leftmost_matches(all_ends)
        if any_has_flag("single_word"):
            is_word_character = member(word_characters(unicode), tape.codes)
            touches_word = is_word_character[starts - 1] | is_word_character[ends]
            kept = nonzero(~(has_flag("single_word", all_indices[starts]) & touches_word))
            starts, ends = starts[kept], ends[kept]
        indices = all_indices[starts]
        without_spaces = Spans(starts, ends)
        if any_has_flag("lstrip") or any_has_flag("rstrip"):
            in_a_token = covered(starts, ends, tape.length)
            is_space = member(unicode.with_property("White_Space"), tape.codes)
            stops_stripping = ~is_space | in_a_token
            ends = where(has_flag("rstrip", indices), next_true(stops_stripping)[ends], ends)
            # White space between two tokens goes to the first one, if both would swallow it.
            widened = maximum(last_true(stops_stripping)[starts - 1] + 1, previous(ends, 0))
            starts = where(has_flag("lstrip", indices), widened, starts)
        ids = table([token["id"] for token in tokens])[indices]
        spans = Spans(starts, ends)
        offsets = without_spaces if trim_offsets else spans
        return replace_with_tokens(tape, spans, ids, offsets)

    return tape.change_if(matches.starts.size() > 0, extracted)


def _overlaps(matches: Matches, tape: Tape, mask: Array) -> Array:
    """Which matches came, at least in part, from where `mask` [rows, characters] is true."""
    counts = pad(mask.cumsum(1), 1, 0, 0)  # How many are true before each character.
    row_starts = ((tape.codes == ROW).cumsum()[matches.starts] - 1) * counts.size(1)
    first, last = tape.known_origins[matches.starts], tape.known_origins[matches.ends - 1]
    counts = counts.reshape(-1)
    return counts[row_starts + last + 1] > counts[row_starts + first]


def extract_whole_words(tape: Tape, entries: Trie) -> Tape:
    """Replace each word that is a key of `entries` by the marker of that token."""
    words = tape.words
    ids = entries.exact_values(tape.codes, words)
    found = nonzero(ids >= 0)
    spans = Spans(words.starts[found], words.ends[found])
    return tape.change_if(
        found.size() > 0, lambda: replace_with_tokens(tape, spans, ids[found], spans)
    )


def replace_with_tokens(tape: Tape, spans: Spans, ids: Array, offsets: Spans) -> Tape:
    """Replace each span by two markers: a `SPLIT`, and `TOKEN + id`.

    They get the origins of the first and the last character of `offsets`.
    """
    # Each span shrinks to its first position, and then gets a `SPLIT` before it.
    kept = nonzero(~covered(spans.starts + 1, spans.ends, tape.length))
    is_token = mask_at(spans.starts, tape.length)[kept]
    token_positions = nonzero(is_token) + arange(ids.size()) + 1
    codes, origins = tape.take(kept).insert(is_token, SPLIT)
    codes = scatter(codes, token_positions, TOKEN + ids)
    if origins is None:
        return Tape(codes)
    first, last = tape.known_origins[offsets.starts], tape.known_origins[offsets.ends - 1]
    return Tape(codes, scatter(scatter(origins, token_positions - 1, first), token_positions, last))
