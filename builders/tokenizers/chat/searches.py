"""Renders a chat template that searches its messages for fixed texts, such as `</think>`.

`branches.py` refuses a template whose output depends on what a message says. Here it may depend on
whether a message holds, starts with or ends with a fixed text. The rendering is then that for
messages which do not, and the search is noted as a `Guard`, for the graph to refuse the others.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import Environment
from jinja2.runtime import Context

from onnxbake.builders.tokenizers.chat.branches import Rendering, TemplateBranches
from onnxbake.builders.tokenizers.chat.placeholders import NEWLINES, PLACEHOLDER, is_message
from onnxbake.builders.tokenizers.chat.sandbox import WatchingSandbox
from onnxbake.builders.tokenizers.chat.source import Messages
from onnxbake.builders.tokenizers.chat.unknowns import MessageUseError
from onnxbake.graphs.tasks.generate.chat.template import ROLES, Guard, Test

_SEARCHES: dict[str, Test] = {
    "__contains__": "holds",
    "split": "holds",
    "rsplit": "holds",
    "replace": "holds",
    "startswith": "starts with",
    "endswith": "ends with",
}
"""The methods of a string that search it for their first argument."""


class _Search(NamedTuple):
    """A template's search in `searched`, which is one message or a part of it."""

    searched: str
    guard: Guard

    def __str__(self) -> str:
        return f"{self.guard.text!r} in content"


class SearchingBranches(TemplateBranches):
    """Renders conversations of placeholders, and collects the `guards` that the renderings need.

    A search of an answer for a text in `spelled_out`, such as `</think>`, needs no guard. It simply
    runs, and so finds that text only where the caller has written it between placeholders.
    """

    def __init__(self, tokenizer: Any, spelled_out: Collection[str] = ()) -> None:
        super().__init__(tokenizer)
        self.guards: set[Guard] = set()
        self._spelled_out = spelled_out
        self._messages: Messages = []

    def render(self, messages: Messages, **variables: object) -> Rendering:
        self._messages = messages
        return super().render(messages, **variables)

    def _sandbox(self, source: Environment) -> WatchingSandbox:
        return _SearchingSandbox(source, self._decide, self._may_find)

    def _may_find(self, searched: str, test: Test, text: str) -> bool:
        """Return whether `text` may hide in a placeholder of `searched`, on the current branch."""
        holders = [each for each in self._messages if searched in each["content"]]
        if not holders:  # The template has joined the message to other text.
            return True
        is_spelled_out = text in self._spelled_out and holders[0]["role"] == "assistant"
        if is_spelled_out or (searched.isspace() and not text.isspace()):
            return False
        # The graph looks for the start and the end of a whole message, without its white space.
        if searched.strip() != holders[0]["content"].strip() or text != text.strip():
            test = "holds"
        guard = Guard(ROLES.index(holders[0]["role"]), test, text)
        return guard not in self.guards and self._decide(_Search(searched.strip(), guard))

    def _branch(
        self, variables: Mapping[str, Any], answers: dict[Hashable, bool], test: Hashable
    ) -> Rendering | Exception:
        if not isinstance(test, _Search):
            return super()._branch(variables, answers, test)
        if_absent = self._explore(variables, answers | {test: False})
        guards = set(self.guards)
        try:
            if_found = self._explore(variables, answers | {test: True})
        except MessageUseError as error:
            if_found = error
        if isinstance(if_absent, Rendering) and if_found != if_absent:
            # This guard shuts out the whole branch, so the guards found within it are not needed.
            self.guards = guards | {test.guard}
        return if_absent


class _SearchingSandbox(WatchingSandbox):
    """Also lets a template trim line breaks, and search for a text that no placeholder hides."""

    def __init__(
        self,
        source: Environment,
        decide: Callable[[str], bool],
        may_find: Callable[[str, Test, str], bool],
    ) -> None:
        super().__init__(source, decide)
        self._may_find = may_find

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        owner: Any = getattr(function, "__self__", None)
        name = getattr(function, "__name__", "")
        if is_message(owner) and kwargs.keys() <= {"_loop_vars", "_block_vars"}:
            if name in ("strip", "lstrip", "rstrip") and args == ("\n",):
                return function("\n" + NEWLINES)
            if name in _SEARCHES and (result := self._search(owner, name, args)) is not None:
                return result
        return super().call(context, function, *args, **kwargs)

    def _test(
        self, name: str, run: Callable[[], Any], args: Sequence[Any], named: Mapping[str, Any]
    ) -> Any:
        if name == "in" and len(args) == 2 and is_message(args[1]):
            result = self._search(args[1], "__contains__", args[:1])
            if result is not None:
                return result
        return super()._test(name, run, args, named)

    def _search(self, searched: str, method: str, args: Sequence[Any]) -> Any:
        """The result of a search for a fixed text, or None if it depends on the message."""
        is_fixed = all(isinstance(arg, str | int) and not is_message(arg) for arg in args)
        if not (is_fixed and args and isinstance(text := args[0], str) and text):
            return None
        if any(text in found[0] for found in PLACEHOLDER.finditer(searched)):
            return None  # The search would find letters of the placeholder itself.
        if self._may_find(searched, _SEARCHES[method], text):
            return None
        return getattr(searched, method)(*args)
