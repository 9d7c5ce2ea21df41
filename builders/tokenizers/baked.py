"""The tokenizer that goes into a bundle: compiled, and compared with its source."""

from onnxbake.builders.options import Options
from onnxbake.builders.tokenizers.check import check
from onnxbake.builders.tokenizers.extensions import on_extensions
from onnxbake.builders.tokenizers.python_code import refuse_decoding_in_python
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError, warn
from onnxbake.graphs.tokenizer.protocol import Tokenizer

_EXAMPLES_SHOWN = 5


def baked_tokenizer(source: SourceTokenizer, options: Options, *, decodes: bool) -> Tokenizer:
    """Compile the kind of tokenizer that `options` ask for, and compare it with transformers.

    A difference fails the bake for `--tokenizer graph`. It only gives a warning for `--tokenizer
    extensions`, which is known to have some. `decodes` says whether the task turns ids into text;
    if it does not, decoding is not checked.
    """
    if decodes:
        refuse_decoding_in_python(source.reference)
    if options.portable and source.round_scores():
        effect = 'so a word with two equally good splits, such as "aaa", may get the other one'
        warn(f"--portable rounds the tokenizer's scores to float32, {effect}")
    graph = source.compile()
    kind = options.tokenizer
    tokenizer: Tokenizer = graph if kind == "graph" else on_extensions(source, graph)
    differences, case_count = check(tokenizer, source, len(graph.vocabulary.tokens), decodes)
    summary = f"differs from transformers on {len(differences)} of {case_count} built-in cases"
    if differences and kind == "graph":
        cure = "this is a fault in onnxbake, so please report it with the model's name"
        raise BakeError(f"the compiled tokenizer {summary} ({differences[0]}): {cure}")
    if differences:
        shortest = sorted(differences, key=lambda difference: len(str(difference.given)))
        examples = "".join(f"\n  {difference}" for difference in shortest[:_EXAMPLES_SHOWN])
        message = f"onnxruntime-extensions {summary}, and --tokenizer graph would not:{examples}"
        warn(message)
    return tokenizer
