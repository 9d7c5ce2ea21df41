"""`Lowercase`, `Nmt` and `StripAccents`, which change each character without regard to others.

Their rules are not written out here. At bake time the `tokenizers` library is asked what the step
makes of every character, and the graph looks the answers up.
"""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream


def normalize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    return stream.translate(unicode.character_map(step))
