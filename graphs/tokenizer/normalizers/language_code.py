"""`LanguageCode`: a text for Marian may start with a language code, such as `>>fra<<`.

The code becomes one token, which is the unknown token if the vocabulary lacks it.
"""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.added_tokens import replace_with_tokens
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends
from onnxbake.graphs.tokenizer.stream import Stream, leftmost_matches
from onnxbake.graphs.tokenizer.tables.trie import Trie


def normalize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    ends = match_ends(stream.codes, syntax.parse(r"\A>>[\s\S]*?<<"), unicode)

    def extracted() -> Stream:
        spans = leftmost_matches(ends)
        ids = Trie(step["codes"]).exact_values(stream.codes, spans)
        return replace_with_tokens(stream, spans, where(ids >= 0, ids, step["unk_id"]), spans)

    return stream.change_if(ends.max() >= 0, extracted)
