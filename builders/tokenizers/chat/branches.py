"""Renders a chat template for all messages at once, by taking every branch that reads a message.

No list of sample messages finds every branch, since a template may look for any word. So the
message is a placeholder (`placeholders.py`). If the template tests it, as in `{% if '/no_think' in
content %}`, the rendering stops and is run again twice: once with that test false, and once with it
true. Both must give the same text.
"""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from jinja2 import Environment, TemplateError

from onnxbake.builders.tokenizers.chat.sandbox import WatchingSandbox
from onnxbake.builders.tokenizers.chat.source import Messages
from onnxbake.builders.tokenizers.chat.unknowns import MessageUseError, quoted
from onnxbake.builders.tokenizers.chat.variables import template_environment

_MAX_RENDERINGS = 2048


class _Undecided(Exception):
    """A rendering met a test of a message for which no answer has been chosen yet."""


class Rendering(NamedTuple):
    """The text that a template writes for every message that it accepts."""

    text: str
    rejections: tuple[str, ...] = ()
    """For each branch that calls `raise_exception` on some messages, its test and its message."""


class TemplateBranches:
    """Renders a tokenizer's default chat template along every branch that depends on a message."""

    def __init__(self, tokenizer: Any) -> None:
        text = tokenizer.get_chat_template()
        self._template = self._sandbox(template_environment(text)).watch(text)
        self._variables = {"tools": None, "documents": None, **tokenizer.special_tokens_map}
        self._answers: Mapping[Hashable, bool] = {}
        self._renderings = 0

    def render(self, messages: Messages, **variables: object) -> Rendering:
        """The text that `apply_chat_template` gives, whatever the placeholders are replaced by.

        The conversation may have any number of turns. A content that is no placeholder, such as a
        baked system message, is fixed, and the template may do anything with it.

        Raises:
            MessageUseError: The text depends on what a message says.
            Exception: The template's own error, if it fails on every branch.
        """
        self._renderings = 0
        given = {"messages": list(messages), "add_generation_prompt": True, **variables}
        outcome = self._explore(self._variables | given, {})
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _sandbox(self, source: Environment) -> WatchingSandbox:
        return WatchingSandbox(source, self._decide)

    def _explore(
        self, variables: Mapping[str, Any], answers: dict[Hashable, bool]
    ) -> Rendering | Exception:
        """The outcome that all branches share, given these answers to the tests met so far."""
        self._answers = answers
        self._renderings += 1
        try:
            return Rendering(self._template.render(variables))
        except _Undecided as undecided:
            (test,) = undecided.args
        except MessageUseError:
            raise
        except Exception as error:  # A template may raise anything.
            return error
        if self._renderings > _MAX_RENDERINGS:
            raise MessageUseError("tests a message in too many ways to try them all", str(test))
        return self._branch(variables, answers, test)

    def _branch(
        self, variables: Mapping[str, Any], answers: dict[Hashable, bool], test: Hashable
    ) -> Rendering | Exception:
        """The outcome that both answers to one more test share."""
        if_false, if_true = (
            self._explore(variables, answers | {test: answer}) for answer in (False, True)
        )
        return _merge_branches(str(test), if_false, if_true)

    def _decide(self, test: Hashable) -> bool:
        if test not in self._answers:
            raise _Undecided(test)
        return self._answers[test]


def _merge_branches(
    test: str, if_false: Rendering | Exception, if_true: Rendering | Exception
) -> Rendering | Exception:
    """The common outcome of the two branches of a test. Raises `MessageUseError` if they differ.

    A branch that rejects the message has no text, so it cannot disagree with the other.
    """
    if (
        isinstance(if_false, Rendering)
        and isinstance(if_true, Rendering)
        and if_false.text == if_true.text
    ):
        return Rendering(
            if_false.text, tuple(dict.fromkeys(if_false.rejections + if_true.rejections))
        )
    for kept, other in ((if_false, if_true), (if_true, if_false)):
        # `raise_exception` raises exactly this class. Its subclasses are faults in the template.
        if type(other) is TemplateError:
            if isinstance(kept, Exception):
                return kept
            return Rendering(kept.text, (*kept.rejections, f"{quoted(test)}: {other}"))
    raise MessageUseError("branches on what a message says", test)
