"""The graph of the task `embed`, which gives each text one vector."""

from collections.abc import Mapping
from typing import NamedTuple

from onnxbake.graphs.core.array import INT64, Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import minimum, pad, scalar, table
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import Pooler
from onnxbake.graphs.limits import STOP_BYTES
from onnxbake.graphs.tasks.encode.parameters import EMBED_PARAMETERS
from onnxbake.graphs.tasks.encode.reader import CallInputs, Reader
from onnxbake.graphs.text import utf8


class Prompt(NamedTuple):
    """Text that goes before each of the caller's texts, such as "query: "."""

    text: str
    unpooled_tokens: int
    """How many first tokens pooling leaves out. It is 0 unless `include_prompt` is off."""


def trace_embedding(reader: Reader, pooler: Pooler, prompts: Mapping[str, Prompt]) -> None:
    """Add the task's inputs, nodes and outputs. `prompts` are by name."""
    call = CallInputs(reader, EMBED_PARAMETERS)
    choices = [Prompt("", 0), *prompts.values()]
    with scope("prompt"):
        given = call.arguments.strings("prompt")
        number = cond(
            given.size() > 0, lambda: _prompt_number(given, list(prompts)), lambda: scalar(0)
        )
        prefix = constant(utf8.as_rows([prompt.text for prompt in choices]))[number][None]
        skipped = table([prompt.unpooled_tokens for prompt in choices])[number]
    # Most checkpoints have only empty prompts. Then the name is checked, and changes nothing.
    sequences = call.singles(prefix if any(prompt.text for prompt in choices) else None)
    sequences = sequences._replace(lengths=sequences.lengths + minimum(number, 0))
    skips = any(prompt.unpooled_tokens for prompt in choices)
    embedding = reader.runner.pooled(sequences, pooler, skipped if skips else None)
    add_output("embedding", embedding, ["batch", "size"], "The vector of each text.")


def _prompt_number(given: Array, names: list[str]) -> Array:
    """Return which of `names`, counted from 1, is the one row of `given`."""

    def widened(rows: Array) -> Array:
        return pad(rows.astype(INT64), 0, STOP_BYTES - rows.size(1), utf8.PADDING)

    name = widened(given)[0]
    matches = (widened(constant(utf8.as_rows(["", *names]))) == name).all(1)
    # Wrappers read the message up to a closing bracket.
    listed = ", ".join(names).replace("]", ")")
    message = f"prompt must be the name of one of this bundle's prompts: {listed}"
    return require(matches.astype(INT64).argmax(0), matches.any(), message)
