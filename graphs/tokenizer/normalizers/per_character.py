"""`Lowercase`, `Nmt` and `StripAccents`, which change each character without regard to others.

Their rules are not written out here. At bake time the `tokenizers` library is asked what the step
makes of every character, and the graph looks the answers up.
"""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tape import Tape


def normalize(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    return tape.translate(unicode.character_map(step))
