"""Extends a compiled chat template to conversations with tools.

`chat_tool_forms.py` finds the form of each part, such as a definition or a call's arguments. With
that, a part can be found in a rendering and replaced by a placeholder. So the compiler of
`chat_compiler.py` reads the markup around parts just as it reads that around messages.
"""

import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import replace

from onnxbake.builders.tasks.generate.chat_compiler import (
    Compiler,
    Mismatch,
    Sequences,
    all_sequences,
    alternating,
    placeholders,
    warn_of_guarded_answers,
)
from onnxbake.builders.tasks.generate.chat_tool_forms import (
    NO_TOOLS,
    find_forms,
    probe_arguments,
    probe_tool,
    word,
)
from onnxbake.builders.tokenizers.chat.placeholders import any_text, find_messages
from onnxbake.builders.tokenizers.chat.searches import SearchingBranches
from onnxbake.builders.tokenizers.chat.source import SourceChat
from onnxbake.builders.tokenizers.chat.tools import ToolChat, as_messages
from onnxbake.errors import BakeError, warn
from onnxbake.graphs.tasks.generate.chat.call_syntax import CallSyntax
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
)
from onnxbake.graphs.tasks.generate.chat.tool_rules import ToolRules

_ID = "\0"
_ID_WITH_LABEL = re.compile(rf'(, "\w+": "{_ID}"|\[\w+\]{_ID}|{_ID})')
"""The id in a call, with the JSON key or the marker that announces it."""


def compile_tools(source: SourceChat, table: CompiledTemplate) -> tuple[ToolChat, CompiledTemplate]:
    """Return the reference for conversations with tools, and the table extended to them."""
    if "tools" in source.variables:
        raise BakeError("--with tools takes the tools in each call: drop --template-option tools")
    tokenizer = source.tokenizer
    if tokenizer.get_chat_template(tools=[probe_tool(0)]) != tokenizer.get_chat_template():
        cause = "the checkpoint has a second chat template for tools, and a bundle holds only one"
        raise BakeError(f"{cause}: save tool_use as the only chat_template.jinja, or {NO_TOOLS}")
    chat, rules = find_forms(source)
    known_guards = table.guards
    try:
        rules = _ToolCompiler(chat, table, rules).with_order()
        rules = _ToolCompiler(chat, table, rules).with_reasoning()
        table = _ToolCompiler(chat, table, rules).compile()
        rules = replace(rules, call_syntax=chat.calls_in_text or _call_syntax(chat, table, rules))
    except Mismatch as error:
        raise BakeError(f"with tools, the chat template {error}: {NO_TOOLS}") from error
    warn_of_guarded_answers(it for it in table.guards if it not in known_guards)
    if rules.loses_preamble:
        problem = "the chat template leaves out the system message after a tool's result"
        warn(f"{problem}, and so will the bundle: put such instructions in the user's message")
    return chat, replace(table, tools=rules)


class _ToolCompiler(Compiler):
    """A compiler whose sequences hold the kinds of parts. `table` is the one without tools."""

    def __init__(self, chat: ToolChat, table: CompiledTemplate, rules: ToolRules) -> None:
        super().__init__(chat, table.reasoning and table.reasoning.end)
        self._table, self._rules = replace(table, tools=rules), rules
        spelled_out = [text for text in (rules.thought_start, self._reasoning_end) if text]
        self._branches = SearchingBranches(chat.tokenizer, spelled_out)
        self._branches.guards.update(table.guards)

    def render(self, roles: Sequence[int], texts: Sequence[str] | None = None) -> str:
        """Give the template the messages that have these parts, and put `texts` for the probes."""
        rules, texts = self._rules, texts or placeholders(roles)
        rows: list[tuple[int, str]] = []
        tools, ids = [], {CALL: list[str](), RESULT: list[str]()}
        probes: dict[str, str] = {}  # As the template writes them, with the text of each.
        for number, (kind, text) in enumerate(zip(roles, texts, strict=True)):
            probe = word(number)
            if kind == DEFINITION:
                tools.append(probe_tool(number))
                probes[rules.definition_form.spell(tools[-1])] = text
            elif kind == THOUGHT:
                rows.append((ASSISTANT, f"{rules.thought_start}{text}{self._reasoning_end}"))
            elif kind == REMARK:
                thought = rows.pop()[1] if roles[number - 1] == THOUGHT else ""
                rows.append((ASSISTANT, thought + text))
            elif kind == NAME:
                name, probes[probe] = probe, text
            elif kind == ARGUMENTS:
                arguments = probe_arguments(number)
                rows.append((CALL, json.dumps({"name": name, "arguments": arguments})))
                probes[rules.arguments_spelling.spell(arguments)] = text
            elif kind in (CALL_ID, RESULT_ID):
                ids[CALL if kind == CALL_ID else RESULT].append(probe)
                probes[probe] = text
            elif kind == RESULT and rules.escapes_results:
                rows.append((RESULT, probe))
                probes[probe] = text
            else:
                rows.append((kind, text))

        # Ids that are no parts are not written, so any will do.
        endless = {
            role: itertools.chain(it, itertools.repeat("unwritten")) for role, it in ids.items()
        }
        messages = as_messages([role for role, _ in rows], [text for _, text in rows], endless)
        rendering = self._render(replace(self._chat, tools=tools), messages)
        for probe, text in probes.items():
            rendering = rendering.replace(probe, text)
        return rendering

    def with_order(self) -> ToolRules:
        """Return the rules, with the places that the template gives definitions and preamble."""
        preamble = [SYSTEM] if self._table.takes([SYSTEM, USER]) else []
        asked = [*preamble, DEFINITION, *alternating(1)]
        sequences = [asked, [*asked, *self._round()]]
        found = [find_messages(self.render(roles))[0] for roles in sequences]
        for first, moves, loses in itertools.product([False, True], repeat=3):
            rules = replace(
                self._rules, definitions_first=first, moves_definitions=moves, loses_preamble=loses
            )
            if list(map(replace(self._table, tools=rules).order, sequences)) == found:
                return rules
        raise Mismatch("does not write each tool, call and result once and in order")

    def with_reasoning(self) -> ToolRules:
        """Return the rules, with what becomes of reasoning that led to the latest calls.

        A template that drops the reasoning of old answers may keep this, as the model still needs
        it. If it takes the thought apart, it searches that for its start, such as `<think>`.
        """
        if not (self._reasoning_end and self._rules.keeps_remarks):
            return self._rules
        roles = [USER, *self._round([REMARK])]
        texts, thought, known_guards = placeholders(roles), len(roles), self.guards
        texts[1] = any_text(thought) + self._reasoning_end + texts[1]
        rendering = self.render(roles, texts)
        if texts[1] in rendering:
            return replace(self._rules, spares_reasoning=True)
        if thought not in find_messages(rendering)[0]:
            return self._rules
        for guard in self.guards:
            if guard not in known_guards and (guard.role, guard.test) == (ASSISTANT, "holds"):
                return replace(self._rules, thought_start=guard.text)
        raise Mismatch("rewrites the reasoning before a call in a way that a bundle cannot")

    def compile(self) -> CompiledTemplate:
        """Add conversations with calls, first with tools on offer and then with none."""
        answers = [(ASSISTANT, USER) * count for count in range(3)]
        usual = [
            (*alternating(exchanges), *calls, *later)
            for exchanges in range(2)
            for calls in ((), self._round())
            for later in answers
        ]
        others = [*self._with_calls(), *all_sequences()]
        offered = [(*[DEFINITION] * count, *roles) for count in (1, 3) for roles in usual]
        table = self.add_all(self._table, offered, [(DEFINITION, *roles) for roles in others])
        return self.add_all(table, [], [*usual, *self._with_calls()])

    def _round(self, said: Sequence[int] = (), calls: int = 1) -> tuple[int, ...]:
        """Return the parts of a turn with calls, which starts with `said`, and of the results."""
        return (*said, *[*self._rules.call_parts] * calls, *[*self._rules.result_parts] * calls)

    def _with_calls(self) -> Sequences:
        """Return sequences that have every place around a call that a conversation can have."""
        remarks = [(), (REMARK,)] if self._rules.keeps_remarks else [()]
        thoughts = [(THOUGHT, *it) for it in remarks if self._rules.thought_start is not None]
        rounds = [self._round(calls=3), *(self._round(it) for it in remarks)]
        last_rounds = [*rounds, *map(self._round, thoughts)]  # Only these keep their thoughts.
        later = [(ASSISTANT, USER), (USER,), (USER, ASSISTANT, USER)]
        endings = [
            *last_rounds,
            *((*self._round(), *calls) for calls in last_rounds),
            *((*calls, *turns) for calls in rounds for turns in later),
        ]
        return [(*alternating(exchanges), *ending) for exchanges in range(2) for ending in endings]


def _call_syntax(chat: ToolChat, table: CompiledTemplate, rules: ToolRules) -> CallSyntax:
    """Read how the model writes calls from how the template writes those of earlier turns."""
    one_call, results = list(rules.call_parts), list(rules.result_parts)

    def between(*kinds: int) -> list[str]:
        """Return the texts between these parts, which follow a question, and after the last."""
        roles = [DEFINITION, USER, *kinds]
        texts = [_ID if kind == CALL_ID else any_text(row) for row, kind in enumerate(roles)]
        numbers, markups = find_messages(table.render(roles, texts))
        return [_ID_WITH_LABEL.sub("", it.before) for it in markups[numbers.index(1) + 1 :]]

    answer_start, answer_end, *_ = between(ASSISTANT, USER)
    opening, before_arguments, closing, *_ = between(*one_call, *results)
    # What an answer starts with too is the prompt's, and not the model's to write.
    while not opening.startswith(answer_start):
        answer_start = answer_start[:-1]
    opening = opening.removeprefix(answer_start)
    # The calls are closed where the turn is, by the token that also closes an answer.
    specials = [it.content for it in chat.tokenizer.added_tokens_decoder.values() if it.special]
    turn_end = min((it for it in specials if it in answer_end), key=answer_end.index, default=None)
    if turn_end is None or turn_end not in closing:
        raise Mismatch("does not end a turn with calls by the special token that ends an answer")
    separator = after_text = None
    if table.takes([DEFINITION, USER, *one_call * 2, *results * 2]):
        separator = between(*one_call * 2, *results * 2)[2]
    if table.takes([DEFINITION, USER, REMARK, *one_call, *results]):
        after_text = between(REMARK, *one_call, *results)[1].removesuffix(opening)
    return CallSyntax(opening, before_arguments, separator, closing.split(turn_end)[0], after_text)
