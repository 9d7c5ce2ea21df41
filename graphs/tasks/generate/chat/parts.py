"""Splits a conversation with tools into the parts that a template writes its markup around.

For example, two tools and the rows "user, assistant, call, result" may become these parts:

    DEFINITION DEFINITION USER REMARK NAME ARGUMENTS RESULT

Each part is a range of bytes, as a message is. So the code that orders messages, adds their markup
and drops old turns does the same for parts, and knows nothing of JSON.
"""

from dataclasses import replace
from typing import NamedTuple

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    following,
    full,
    isin,
    nonzero,
    pad,
    previous,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.tasks.generate.chat.json_reading import (
    depths,
    is_among,
    is_syntax,
    read_json,
    value_of,
    without_member,
)
from onnxbake.graphs.tasks.generate.chat.json_writing import Spelling, write_json
from onnxbake.graphs.tasks.generate.chat.messages import Messages
from onnxbake.graphs.tasks.generate.chat.template import (
    ARGUMENTS,
    ASSISTANT,
    CALL,
    CALL_ID,
    DEFINITION,
    NAME,
    REMARK,
    RESULT,
    RESULT_ID,
    SYSTEM,
    THOUGHT,
    USER,
    CompiledTemplate,
    Trim,
)
from onnxbake.graphs.tasks.generate.chat.tool_rules import DefinitionForm, ToolRules
from onnxbake.graphs.text import utf8

ID_START, ID_DIGITS = "call", 5
"""Calls are numbered from "call00001" on, since Mistral's template wants nine characters."""

_MOST_PADDED_BYTES = 16 * limits.TEXT_BYTES


class _Parts(NamedTuple):
    """Parts of which each comes from a different row. All four are vectors of one length."""

    rows: Array
    kinds: Array
    starts: Array
    ends: Array


def split_into_parts(template: CompiledTemplate, messages: Messages, tools: Array) -> Messages:
    """Return the parts of one conversation: any preamble, the definitions, and then the turns."""
    rules = template.tools
    assert rules
    roles = _checked_order(messages.roles, rules)
    data = messages.data

    def appended(rows: Array, kind: int, codes: Array) -> _Parts:
        """Add the texts in `codes`, one for each of the `rows`, to the end of `data`."""
        nonlocal data
        more, _ = utf8.to_bytes(codes)
        bounds = nonzero(more == utf8.ROW) + data.size()
        data = concat([data, more])
        return _Parts(rows, full([rows.size()], kind), bounds[:-1] + 1, bounds[1:])

    is_call, is_result = roles == CALL, roles == RESULT
    is_remark = (roles == ASSISTANT) & following(is_call, False)
    plain = _own_text(messages, ~(is_call | is_result | is_remark))
    groups = [plain, *_remarks(template, messages, is_remark)]
    texts = _names_and_arguments(_codes_of(messages, is_call), rules.arguments_spelling)
    for is_row, parts in ((is_call, rules.call_parts), (is_result, rules.result_parts)):
        for kind in parts:
            if kind in (CALL_ID, RESULT_ID):
                texts[kind] = _ids(is_row.sum())
            elif kind == RESULT and rules.escapes_results:
                texts[kind] = write_json(_codes_of(messages, is_row), Spelling())
            is_new = kind in texts
            rows = nonzero(is_row)
            groups += [appended(rows, kind, texts[kind]) if is_new else _own_text(messages, is_row)]
    turns = _by_row(groups, roles.size())

    written = _definitions(tools, rules.definition_form)
    definitions = appended(full([tools.size(0)], 0), DEFINITION, written)
    split = (roles[0] == SYSTEM).astype(INT64)
    _, kinds, starts, ends = (
        concat([turn[:split], definition, turn[split:]])
        for turn, definition in zip(turns, definitions, strict=True)
    )
    last = last_true(isin(kinds, table([USER, RESULT])))[-1]
    last_text_start = where(roles[-1] == USER, messages.last_text_start, starts[last])
    is_space = pad(messages.is_space, 0, data.size() - messages.data.size(), False)
    return Messages(data, is_space, kinds, starts[None], ends[None], last_text_start, ends[last])


def _checked_order(roles: Array, rules: ToolRules) -> Array:
    is_call, is_result = roles == CALL, roles == RESULT
    unanswered = is_call.cumsum() - is_result.cumsum()
    ends_round = (is_call | is_result) & ~following(is_result, False)
    ends_round = ends_round & ~(is_call & following(is_call, False))
    message = "each call of a tool (role 4) needs one result (role 3): give those right after"
    roles = require(roles, (unanswered[ends_round] == 0).all(), message)
    message = "a call must follow a message of the user"
    roles = require(roles, ~(is_call & ((roles == USER).cumsum() == 0)).any(), message)
    if rules.call_syntax.separator is not None:
        return roles
    message = "this bundle's chat template takes one call in a turn: put its result before the next"
    return require(roles, ~(is_call & previous(is_call, False)).any(), message)


def _own_text(messages: Messages, is_row: Array, kind: int | None = None) -> _Parts:
    """Return the messages of these rows as parts, whose kind is by default their role."""
    rows = nonzero(is_row)
    kinds = messages.roles[rows] if kind is None else full([rows.size()], kind)
    return _Parts(rows, kinds, messages.starts[0][rows], messages.ends[0][rows])


def _codes_of(messages: Messages, is_row: Array) -> Array:
    """Return the code points of these rows alone, with `ROW` markers."""
    rows = (messages.data == utf8.ROW).cumsum() - 1  # The final marker starts one more row.
    return utf8.decode_bytes(messages.data[pad(is_row, 0, 1, True)[rows]], "text")


def _by_row(groups: list[_Parts], row_count: Array) -> _Parts:
    """Join the groups, and sort their parts by row. Those of one row keep the groups' order."""
    joined = [concat(list(field)) for field in zip(*groups, strict=True)]
    slots = concat([group.rows * len(groups) + number for number, group in enumerate(groups)])
    order = scatter(full([row_count * len(groups)], -1), slots, arange(slots.size()))
    return _Parts(*(field[order[order >= 0]] for field in joined))


def _remarks(template: CompiledTemplate, messages: Messages, is_remark: Array) -> list[_Parts]:
    """Return the thoughts and the remarks in what the assistant said before its calls.

    A template tests whether each is empty, and writes no markup for one that is.
    """
    rules, reasoning = template.tools, template.reasoning
    assert rules
    if not rules.keeps_remarks:
        return []

    def unless_empty(texts: Messages, is_row: Array, kind: int) -> _Parts:
        trim = template.least_trim(kind)
        left = texts if trim == Trim.NOTHING else texts.trimmed(trim)
        return _own_text(texts, is_row & (left.starts < left.ends)[0], kind)

    if reasoning is None:
        return [unless_empty(messages, is_remark, REMARK)]
    is_user = messages.roles == USER
    follows_last_user = is_user.cumsum() == is_user.sum()
    remarks, has_reasoning = messages.without_reasoning(reasoning)
    if rules.spares_reasoning:
        has_reasoning = has_reasoning & ~follows_last_user
    starts, ends = (
        remarks if trim == Trim.NOTHING else remarks.trimmed(trim)
        for trim in (reasoning.trims_start, reasoning.trims_end)
    )
    remarks = replace(
        messages,
        starts=where(has_reasoning, starts.starts, messages.starts),
        ends=where(has_reasoning, ends.ends, messages.ends),
    )
    groups = [unless_empty(remarks, is_remark, REMARK)]
    if rules.thought_start is not None:
        thoughts = _thoughts(messages, rules.thought_start, reasoning.end)
        has_thought = is_remark & follows_last_user & has_reasoning[0]
        groups.insert(0, unless_empty(thoughts, has_thought, THOUGHT))
    return groups


def _thoughts(messages: Messages, start: str, end: str) -> Messages:
    """Shorten each message to what lies before its first `end`, and after any `start` there."""
    ends = next_true(messages.occurrences(end) | (messages.data == utf8.ROW))[messages.starts]
    found = last_true(messages.occurrences(start))[ends - 1]
    starts = where(found >= messages.starts, found + len(start.encode()), messages.starts)
    return replace(messages, starts=starts, ends=ends)


def _names_and_arguments(calls: Array, spelling: Spelling) -> dict[int, Array]:
    """Return the code points of the calls' names and of their arguments, by their kinds."""
    what = "a call (role 4)"
    parsed = read_json(calls, what)
    message = f"{what} must have the string name and the object arguments, and no other key"
    commas = (is_syntax(parsed, ",") & (depths(parsed) == 1)).sum()
    parsed = require(parsed, commas == (parsed == utf8.ROW).sum() - 1, message)
    names = value_of(parsed, "name", '"', message)
    names = names[~is_syntax(names, '"')]
    # Some templates would escape these characters in a name, and others would not.
    needs_escape = (names < ord(" ")) | is_among(names, '"\\')
    names = require(names, ~needs_escape.any(), f"the name in {what} must need no escape in JSON")
    arguments = write_json(value_of(parsed, "arguments", "{", message), spelling)
    return {NAME: names, ARGUMENTS: arguments}


def _ids(count: Array) -> Array:
    """Return the code points of the first `count` ids of calls."""
    places = table([10**power for power in reversed(range(ID_DIGITS))])
    digits = (arange(count) + 1)[:, None] // places % 10 + ord("0")
    start = table([[utf8.ROW, *ID_START.encode()]]).expand(count, 1)
    return pad(concat([start, digits], axis=1).reshape(-1), 0, 1, utf8.ROW)


def _definitions(tools: Array, form: DefinitionForm) -> Array:
    """Return the code points of the input `tools`, as the template writes each."""
    count = tools.size(0)
    message = f"tools must have at most {limits.ROWS} rows, and 1 MiB in all: offer fewer"
    fits = (count <= limits.ROWS) & (count * tools.size(1) <= _MOST_PADDED_BYTES)
    tools = require(tools, fits, message)
    size = (tools.astype(INT64) != utf8.PADDING).sum()
    tools = require(tools, size <= limits.TEXT_BYTES, message)
    parsed = read_json(utf8.decode(tools, "tools"), "each row of tools")
    if form.member:
        message = f"this bundle's chat template needs the object {form.member} in each tool"
        parsed = value_of(parsed, form.member, "{", message)
    if form.omitted_key:
        parsed = without_member(parsed, form.omitted_key)
    return write_json(parsed, form.spelling)
