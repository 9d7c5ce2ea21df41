"""The tokenizer that goes into a bundle: compiled, and compared with its source."""

import warnings

from onnxbake.builders.options import Options
from onnxbake.builders.tokenizers.check import check
from onnxbake.builders.tokenizers.extensions import on_extensions
from onnxbake.builders.tokenizers.python_code import refuse_decoding_in_python
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.tokenizer.protocol import Tokenizer

_SHOWN = 5


def baked_tokenizer(source: SourceTokenizer, options: Options, *, decodes: bool) -> Tokenizer:
    """A difference fails the `graph` kind. The `extensions` kind is known to have some."""
    if decodes:
        refuse_decoding_in_python(source.reference)
    if options.portable and source.round_scores():
        effect = 'so a word with two equally good splits, such as "aaa", may get the other one'
        warnings.warn(
            f"--portable rounds the tokenizer's scores to float32, {effect}", stacklevel=4
        )
    graph, kind = source.compile(), options.tokenizer
    tokenizer: Tokenizer = graph if kind == "graph" else on_extensions(source, graph)
    differences, cases = check(tokenizer, source, len(graph.vocabulary.tokens), decodes)
    rate = f"differs from transformers on {len(differences)} of {cases} built-in cases"
    if differences and kind == "graph":
        cure = "this is a fault in onnxbake, so please report it with the model's name"
        raise BakeError(f"the compiled tokenizer {rate} ({differences[0]}): {cure}")
    if differences:
        shortest = sorted(differences, key=lambda difference: len(str(difference.given)))
        examples = "".join(f"\n  {difference}" for difference in shortest[:_SHOWN])
        message = f"onnxruntime-extensions {rate}, and --tokenizer graph would not:{examples}"
        warnings.warn(message, stacklevel=4)
    return tokenizer
