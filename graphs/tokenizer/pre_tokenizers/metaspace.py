"""`Metaspace`: writes each space as a visible character, usually "▁", which starts a word.

`prepend_scheme` says where one is added if it is missing: "always" after every marker, "first" only
at the start of the original text, or "never".
"""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tape import SPLIT, Tape


def reads_origins(step: Step) -> bool:
    """Whether a pre-tokenizer's step is one that needs a tape with origins."""
    return (step["type"], step.get("prepend_scheme")) == ("Metaspace", "first")


def pre_tokenize(tape: Tape, step: Step, _unicode: Unicode) -> Tape:
    replacement = ord(step["replacement"])
    tape = tape.with_codes(where(tape.codes == ord(" "), replacement, tape.codes))
    if step["prepend_scheme"] != "never":
        needs_prefix = tape.is_word_start & (tape.codes != replacement)
        if reads_origins(step):
            needs_prefix = needs_prefix & (tape.known_origins == 0)
        tape = tape.insert(needs_prefix, replacement)
    return tape.insert(tape.codes == replacement, SPLIT) if step["split"] else tape
