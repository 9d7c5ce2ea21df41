"""Prints how often the graph and extensions tokenizers give the same ids as AutoTokenizer.

Run it with `python -m tests.support.match_rates`.
"""

from onnxbake.builders.tokenizers.check import Probe
from onnxbake.builders.tokenizers.extensions import on_extensions
from onnxbake.errors import BakeError
from tests.graphs.tokenizer.test_whole_tokenizers import REAL, Pair
from tests.support.inputs.texts import PROSE, TEXTS, generated_texts

SETS = [PROSE, TEXTS, generated_texts(10_000)]


def rates(probe):
    return ", ".join(str(len(texts) - len(probe.encoding_differences(texts))) for texts in SETS)


if __name__ == "__main__":
    print(f"Of {', '.join(str(len(texts)) for texts in SETS)} texts:\n")
    print("| Tokenizer | graph | extensions |\n|---|---|---|")
    for model in REAL:
        pair = Pair(model)
        try:
            other = rates(Probe(on_extensions(pair.source, pair.graph), pair.source))
        except BakeError:
            other = "refused"
        print(f"| {model} | {rates(pair)} | {other} |", flush=True)
