"""`LanguageCode`: a text for Marian may start with a language code, such as `>>fra<<`.

The code becomes one token, which is the unknown token if the vocabulary lacks it.
"""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.added_tokens import replace_with_tokens
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends
from onnxbake.graphs.tokenizer.tables.trie import Trie
from onnxbake.graphs.tokenizer.tape import Tape, leftmost_matches


def normalize(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    ends = match_ends(tape.codes, syntax.parse(r"\A>>[\s\S]*?<<"), unicode)

    def extracted() -> Tape:
        spans = leftmost_matches(ends)
        ids = Trie(step["codes"]).exact_values(tape.codes, spans)
        return replace_with_tokens(tape, spans, where(ids >= 0, ids, step["unk_id"]), spans)

    return tape.change_if(ends.max() >= 0, extracted)
