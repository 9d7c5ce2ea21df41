"""The inputs that say which tools the model may call, and with what arguments."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from onnxbake.graphs import limits
from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import INT32, INT64, UINT8, Array, constant
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    minimum,
    nonzero,
    pad,
    scalar,
    scatter,
    table,
)
from onnxbake.graphs.core.ragged import next_true
from onnxbake.graphs.core.signature import add_input
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.grammar.reading import EMPTY_TEXT_ONLY
from onnxbake.graphs.tasks.generate.chat.json_reading import (
    depths,
    is_among,
    is_syntax,
    read_json,
    syntax,
)
from onnxbake.graphs.text import utf8

_CHOICE_DOC = "auto, none, required or a tool's name. As UTF-8, in one row. No rows for auto."
_GRAMMAR_DOC = "The calls of all tools match this, from `onnxbake grammar --tools`. Empty for any."

_WORDS = ("auto", "none", "required")
_AUTO, _NONE, _REQUIRED = range(len(_WORDS))
_NAME_KEY = [*syntax('"'), *b"name", *syntax('":"')]
_NAME_DEPTH = 2
"""A tool's name is in the tool's own object, or in the one under its key `function`."""


class Offer(NamedTuple):
    """The tools of one call. All but the first two fields are boolean scalars."""

    names: Array
    """[tools, width]: the names that the model may call, as padded UTF-8 in int64."""

    grammar: Array
    """The tensor of the grammar that their calls fit."""

    has_tools: Array
    allows_calls: Array
    allows_several: Array
    requires_call: Array


@scope("tools")
def add_offer(tools: Array, arguments: Arguments, any_call: npt.NDArray[np.int32]) -> Offer:
    """Add the inputs `tool_choice` and `tool_grammar`. The default of the latter is `any_call`."""
    tool_choice = add_input("tool_choice", UINT8, ["count", "width"], _CHOICE_DOC)
    given = add_input("tool_grammar", INT32, ["count"], _GRAMMAR_DOC)
    has_tools = tools.size(0) > 0
    names = cond(has_tools, lambda: _names(tools), lambda: full([0, 0], 0))
    choice = cond(
        tool_choice.size(0) > 0, lambda: _chosen(tool_choice, names), lambda: scalar(_AUTO)
    )
    message = "tool_choice requires a call, and there are no tools: give tools, or drop tool_choice"
    choice = require(choice, has_tools | (choice != _REQUIRED), message)

    is_named, allows_calls = choice >= len(_WORDS), has_tools & (choice != _NONE)
    is_offered = ~is_named | (arange(names.size(0)) == choice - len(_WORDS))
    grammar = cond(
        allows_calls & (given.size() > 0),
        lambda: given,
        lambda: cond(
            allows_calls, lambda: constant(any_call), lambda: constant(EMPTY_TEXT_ONLY, INT32)
        ),
    )
    return Offer(
        names=names[is_offered & allows_calls],
        grammar=grammar,
        has_tools=after(has_tools, choice),
        allows_calls=allows_calls,
        allows_several=~is_named & (arguments.single("parallel_tool_calls", 1) == 1),
        requires_call=choice >= _REQUIRED,
    )


def _names(tools: Array) -> Array:
    """Return the name of each tool, as padded rows."""
    count = tools.size(0)
    message = f"tools must be at most {limits.TOOLS} tools, and 1 MiB in all: offer fewer"
    tools = require(tools, (count <= limits.TOOLS) & (tools.size(1) <= limits.TEXT_BYTES), message)
    size = (tools.astype(INT64) != utf8.PADDING).sum()
    tools = require(tools, size <= limits.TEXT_BYTES, message)
    parsed = read_json(utf8.decode(tools, "tools"), "each row of tools")

    # Of the keys in one tool, the outermost wins, and then the first.
    keys, size = nonzero(utf8.occurrences(parsed, _NAME_KEY)), parsed.size()
    rows, missing = (parsed == utf8.ROW).cumsum()[keys] - 1, (_NAME_DEPTH + 1) * size
    ranks = depths(parsed)[keys] * size + keys
    ranks = scatter(full([count], missing), rows, ranks, reduction="min")
    message = 'each tool must have a name, as in {"type": "function", "function": {"name": "add"}}'
    starts = require(ranks, (ranks < missing).all(), message) % size + len(_NAME_KEY)

    lengths = next_true(is_syntax(parsed, '"'))[starts] - starts
    names = utf8.slices(parsed, starts, minimum(lengths, limits.TOOL_NAME_BYTES + 1)).astype(INT64)
    has_size = (lengths > 0).all() & (names.size(1) <= limits.TOOL_NAME_BYTES)
    is_plain = ~((names < ord(" ")) | is_among(names, '{}"\\')).any()
    message = (
        f"a tool's name must have 1 to {limits.TOOL_NAME_BYTES} bytes, and no brace, quote,"
        " backslash or control character: rename it"
    )
    return require(names, has_size & is_plain, message)


def _chosen(tool_choice: Array, names: Array) -> Array:
    """Return the index of `tool_choice` among the words and then the `names`."""
    message = "tool_choice must be one text: auto, none, required, or the name of one of the tools"
    wanted = require(tool_choice, tool_choice.size(0) == 1, message).astype(INT64)
    wanted = wanted[:, wanted[0] != utf8.PADDING][:, : limits.TOOL_NAME_BYTES + 1]
    words = table(utf8.as_rows([*_WORDS]))
    width = maximum(maximum(words.size(1), names.size(1)), wanted.size(1))
    wanted, words, names = (
        pad(rows, 0, width - rows.size(1), utf8.PADDING) for rows in (wanted, words, names)
    )
    matches = (concat([words, names]) == wanted).all(1)
    return require(matches.astype(INT32).argmax(0), matches.any(), message)
