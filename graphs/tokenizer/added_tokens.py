"""Added tokens, which are found in the text before the model's vocabulary is tried."""

from collections.abc import Sequence

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import (
    arange,
    maximum,
    minimum,
    nonzero,
    previous,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import covered, last_true, mask_at, next_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.whitespace import word_characters
from onnxbake.graphs.tokenizer.stream import SPLIT, TOKEN, Spans, Stream, leftmost
from onnxbake.graphs.tokenizer.tables.lookup import flags, member
from onnxbake.graphs.tokenizer.tables.trie import Matches, Trie, longest


def mark_added_tokens(
    stream: Stream,
    tokens: Sequence[Step],
    unicode: Unicode,
    trim_offsets: bool,
    plain: Spans | None,
) -> Stream:
    """Turn each occurrence of a token's `content` into a mark.

    A token's offsets take in the spaces that it strips, unless `trim_offsets` is set.
    No special token is found where it overlaps its row's range in `plain`.
    """
    if not tokens:
        return stream
    contents = [token["content"] for token in tokens]
    if len(set(contents)) < len(contents):
        raise UnsupportedError("a pair of added tokens that the normalizer makes equal")
    if any(token["rstrip"] for token in tokens) and any(text[0].isspace() for text in contents):
        raise UnsupportedError("rstrip beside an added token that starts with a space")
    trie = Trie({text: number for number, text in enumerate(contents)})
    matches = trie.matches(stream.codes)

    def is_used(flag: str) -> bool:
        return any(token[flag] for token in tokens)

    def has(flag: str, numbers: Array) -> Array:
        return flags([token[flag] for token in tokens])[numbers]

    if plain is not None and is_used("special"):
        typed = has("special", matches.values) & _overlap(matches, stream, plain)
        matches = Matches(*(column[~typed] for column in matches))

    def marked() -> Stream:
        all_ends, all_numbers = longest(matches, stream.length)
        starts, ends = leftmost(all_ends)
        if is_used("single_word"):
            word = member(word_characters(unicode), stream.codes)
            kept = nonzero(
                ~(has("single_word", all_numbers[starts]) & (word[starts - 1] | word[ends]))
            )
            starts, ends = starts[kept], ends[kept]
        numbers, exact = all_numbers[starts], Spans(starts, ends)
        if is_used("lstrip") or is_used("rstrip"):
            in_a_token = covered(starts, ends, stream.length)
            solid = ~member(unicode.having("White_Space"), stream.codes) | in_a_token
            ends = where(has("rstrip", numbers), next_true(solid)[ends], ends)
            widened = maximum(last_true(solid)[starts - 1] + 1, previous(ends, 0))
            starts = where(has("lstrip", numbers), widened, starts)
        ids = table([token["id"] for token in tokens])[numbers]
        return mark(
            stream, Spans(starts, ends), ids, exact if trim_offsets else Spans(starts, ends)
        )

    return stream.when(matches.starts.size() > 0, marked)


def _overlap(matches: Matches, stream: Stream, ranges: Spans) -> Array:
    """Which matches came, in part, from within the range of their row."""
    rows = (stream.codes == ROW).cumsum()[matches.starts] - 1
    first, last = stream.origins[matches.starts], stream.origins[matches.ends - 1]
    return maximum(first, ranges.starts[rows]) < minimum(last + 1, ranges.ends[rows])


def mark_words(stream: Stream, entries: Trie) -> Stream:
    """Turn each word that is an entry, as a whole, into a mark."""
    words = stream.words
    ids = entries.exactly(stream.codes, words)
    found = nonzero(ids >= 0)
    spans = Spans(words.starts[found], words.ends[found])
    return stream.when(found.size() > 0, lambda: mark(stream, spans, ids[found], spans))


def mark(stream: Stream, spans: Spans, ids: Array, offsets: Spans) -> Stream:
    """Each span becomes a `SPLIT` and a token, with the origins of the two ends of `offsets`."""
    first, last = stream.origins[offsets.starts], stream.origins[offsets.ends - 1]
    kept = nonzero(~covered(spans.starts + 1, spans.ends, stream.length))
    is_new = mask_at(spans.starts, stream.length)[kept]
    places = nonzero(is_new) + arange(ids.size()) + 1
    codes, origins = stream.take(kept).insert(is_new, SPLIT)
    origins = scatter(scatter(origins, places - 1, first), places, last)
    return Stream(scatter(codes, places, TOKEN + ids), origins)
