"""Rendering a chat template for all messages at once, by taking every branch that reads one.

No list of sample messages finds every branch, since a template may look for any word. So a message
is a stand-in (`template_unknowns.py`), and each test of it is tried as false and as true.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import TemplateError

from onnxbake.builders.tokenizers.chat.sandbox import WatchingSandbox
from onnxbake.builders.tokenizers.chat.unknowns import MessageUseError, quoted

_MOST_RENDERINGS = 2048


class _Undecided(Exception):
    """A rendering met a test of a message for which no answer has been chosen yet."""


class Rendering(NamedTuple):
    text: str
    rejections: tuple[str, ...] = ()
    """For each branch that calls `raise_exception` on some messages: its test and its words."""


class TemplateBranches:
    """A tokenizer's default chat template."""

    def __init__(self, tokenizer: Any) -> None:
        # This is the only way to the filters, tags and functions that transformers adds to Jinja.
        from transformers.utils.chat_template_utils import _compile_jinja_template

        text = tokenizer.get_chat_template()
        sandbox = WatchingSandbox(_compile_jinja_template(text).environment, self._decide)
        self._template = sandbox.watch(text)
        self._variables = {"tools": None, "documents": None, **tokenizer.special_tokens_map}
        self._answers: Mapping[str, bool] = {}
        self._renderings = 0

    def render(self, messages: Sequence[Mapping[str, str]], **variables: object) -> Rendering:
        """The text that `apply_chat_template` gives, whatever the stand-ins are replaced by.

        The conversation may have any number of turns. A content that is no stand-in, such as a
        baked system message, is fixed, and the template may do anything with it.

        Raises:
            MessageUseError: There is no one such text.
            Exception: The template's own error, if it fails on every branch.
        """
        self._renderings = 0
        given = {"messages": list(messages), "add_generation_prompt": True, **variables}
        outcome = self._explore(self._variables | given, {})
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _explore(
        self, variables: Mapping[str, Any], answers: dict[str, bool]
    ) -> Rendering | Exception:
        """The one outcome of all branches that begin with these answers."""
        self._answers, self._renderings = answers, self._renderings + 1
        try:
            return Rendering(self._template.render(variables))
        except _Undecided as undecided:
            (test,) = undecided.args
        except MessageUseError:
            raise
        except Exception as error:  # A template may raise anything.
            return error
        if self._renderings > _MOST_RENDERINGS:
            raise MessageUseError("tests a message in too many ways to try them all", test)
        no, yes = (self._explore(variables, answers | {test: answer}) for answer in (False, True))
        return _merged(test, no, yes)

    def _decide(self, test: str) -> bool:
        if test not in self._answers:
            raise _Undecided(test)
        return self._answers[test]


def _merged(
    test: str, no: Rendering | Exception, yes: Rendering | Exception
) -> Rendering | Exception:
    """A branch that rejects the message has no text, so it cannot disagree with the other."""
    if isinstance(no, Rendering) and isinstance(yes, Rendering) and no.text == yes.text:
        return Rendering(no.text, tuple(dict.fromkeys(no.rejections + yes.rejections)))
    for kept, other in ((no, yes), (yes, no)):
        if type(other) is TemplateError:  # Its subclasses are accidents, not rejections.
            if isinstance(kept, Exception):
                return kept
            return Rendering(kept.text, (*kept.rejections, f"{quoted(test)}: {other}"))
    raise MessageUseError("branches on what a message says", test)
