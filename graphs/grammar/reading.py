"""Makes an automaton's tables from the caller's tensors, behind checks that name what is wrong."""

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import BOOL, INT64, Array, call
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import concat, full, nonzero, pad, scalar, scatter, where
from onnxbake.graphs.core.ragged import mask_at
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.grammar.automaton import DEAD, START, Transitions
from onnxbake.graphs.text import utf8

_SIGNATURE = int.from_bytes(b"OBGR", "little")
_PLAIN = 1
"""The first version of the layout. The second adds the rules of counters after the table."""

_HEADER = 4
_AGAIN = "make it with `onnxbake grammar`"

EMPTY_TEXT_ONLY = [_SIGNATURE, _PLAIN, 2, 1, *[0] * 256, 0, 1, DEAD, DEAD]
"""The smallest grammar. It stands in when a call has none."""


@scope("grammar")
def from_tensor(tensor: Array, name: str = "grammar") -> Transitions:
    """Read the int32 vector that the compiler writes. `docs/grammars.md` has its layout."""
    header = pad(tensor[:_HEADER], 0, _HEADER, 0).astype(INT64)
    signature, version, states, classes = (header[index] for index in range(_HEADER))
    table_start = _HEADER + 256 + states
    table_end, counted_states = table_start + states * classes, where(version == _PLAIN, 0, states)
    checks = {
        f"{name} is no compiled grammar: {_AGAIN}": signature == _SIGNATURE,
        f"{name} has another version than 1 or 2: {_AGAIN}, and bake, with one release": (
            (version >= _PLAIN) & (version <= limits.GRAMMAR_VERSION)
        ),
        f"{name} must have 2 to {limits.GRAMMAR_STATES} states and 1 to 256 classes: {_AGAIN}": (
            (states >= 2) & (states <= limits.GRAMMAR_STATES) & (classes >= 1) & (classes <= 256)
        ),
        f"{name} has another length than its header says: {_AGAIN}": (
            tensor.size() == table_end + 3 * counted_states
        ),
    }
    for message, holds in checks.items():
        # A check waits for the one before it, so that the error names the first that fails.
        tensor = require(tensor, after(holds, tensor), message)

    class_of_byte = tensor[_HEADER : _HEADER + 256].astype(INT64)
    accepting = tensor[_HEADER + 256 : table_start].astype(INT64)
    table = tensor[table_start:table_end].astype(INT64).reshape(states, classes)
    rules = tensor[table_end:].astype(INT64).reshape(3, counted_states)
    is_sound = (tensor.min() >= 0) & (class_of_byte.max() < classes) & (table.max() < states)
    is_sound = is_sound & (accepting.max() <= 1) & (accepting[DEAD] + table[DEAD].max() == 0)
    message = f"{name} has a value that is out of range: {_AGAIN}"
    parts = (class_of_byte, accepting.astype(BOOL), table)
    class_of_byte, accepting, table = (require(part, is_sound, message) for part in parts)
    return Transitions(class_of_byte, accepting, table, _checked_rules(after(rules, table), name))


def _checked_rules(rules: Array, name: str) -> Array:
    unit, step, limit = rules[0], rules[1], rules[2]
    is_sound = (unit >= 1) & (step <= 1) & (unit * limit <= limits.GRAMMAR_COUNT)
    is_sound = is_sound & ((step == 0) | (limit > 0))
    return require(rules, is_sound.all(), f"{name} has a counter that is out of range: {_AGAIN}")


@scope("choices")
def from_choices(choices: Array) -> Transitions:
    """Return the trie of the padded UTF-8 `choices` [count, width]: a state for each prefix."""
    message = (
        f"choices must be at most {limits.CHOICES} texts of at most {limits.CHOICE_BYTES} bytes"
        f" each, and {limits.GRAMMAR_STATES} bytes in all"
    )
    count, width = choices.size(0), choices.size(1)
    choices = require(choices, (count <= limits.CHOICES) & (width <= limits.CHOICE_BYTES), message)
    data = choices.astype(INT64)
    is_byte = data != utf8.PADDING
    data = require(data, is_byte.sum() <= limits.GRAMMAR_STATES, message)
    return trie_of(after(data, utf8.decode(data, "choices")))[0]


def trie_of(data: Array) -> tuple[Transitions, Array]:
    """Return the trie of the padded bytes `data` [count, width], and the state after each row."""
    count, width = data.size(0), data.size(1)

    def read_column(column: Array, used: Array, states: Array, edges: Array) -> list[Array]:
        """Choices that are in one state and read one byte get the same new state."""
        found = data[:, column]
        keys = where(found != utf8.PADDING, states * 256 + found, -1)
        distinct, _, numbers = call("Unique", keys, outputs=3)
        distinct, numbers = distinct.declare(INT64, 1), numbers.declare(INT64, 1)
        states = where(keys >= 0, used + numbers, states)
        return [column + 1, used + distinct.size(), states, concat([edges, distinct])]

    # State `n` is reached by the edge `edges[n]`, which is its parent * 256 + its byte, or -1.
    first = [scalar(0), scalar(START + 1), full([count], START), full([START + 1], -1)]
    _, used, ends, edges = while_loop(lambda column, *_: column < width, read_column, first)
    targets = nonzero(edges >= 0)
    edges = edges[targets]

    is_used = mask_at(edges % 256, 256)
    classes, class_count = where(is_used, is_used.cumsum(), 0), is_used.sum() + 1
    places = edges // 256 * class_count + classes[edges % 256]
    table = scatter(full([used * class_count], DEAD), places, targets)
    table, no_rules = table.reshape(used, class_count), full([3, 0], 0)
    return Transitions(classes, mask_at(ends, used), table, no_rules), ends
