"""Added tokens, which are found in the text before the model's vocabulary is tried."""

from collections.abc import Sequence

from onnxbake.graphs.core.functions import scatter, table
from onnxbake.graphs.core.ragged import covered
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.stream import TOKEN, Stream, leftmost
from onnxbake.graphs.tokenizer.trie import Trie, longest


def mark_added_tokens(stream: Stream, tokens: Sequence[Step]) -> Stream:
    """Turn each occurrence of a token's `content` into a mark."""
    if not tokens:
        return stream
    for token in tokens:
        for flag in ("single_word", "lstrip", "rstrip"):
            if token[flag]:
                raise UnsupportedError(f"{flag} on the added token {token['content']}")
    trie = Trie({token["content"]: number for number, token in enumerate(tokens)})
    matches = trie.matches(stream.codes)

    def mark() -> Stream:
        ends, numbers = longest(matches, stream.length)
        spans = leftmost(ends)
        ids = table([token["id"] for token in tokens])[numbers[spans.starts]]
        marked = stream.with_codes(scatter(stream.codes, spans.ends - 1, TOKEN + ids))
        return marked.keep(~covered(spans.starts, spans.ends - 1, stream.length))

    return stream.when(matches.starts.size() > 0, mark)
