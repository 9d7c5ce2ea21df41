"""`Conversation`, which keeps the messages and the model's state from one turn to the next."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any

from onnxbake.calling.caller import Caller
from onnxbake.calling.cancellation import Cancellation, raise_if_cancelled
from onnxbake.calling.incomplete import answer_check
from onnxbake.calling.outputs import Response, Result, read_results
from onnxbake.calling.tool_feeds import refuse_tools
from onnxbake.calling.truncation import CONVERSATION, warn_if_truncated
from onnxbake.chat.messages import Message, checked_messages, message_feeds
from onnxbake.chat.paused_search import PausedSearch, require_one_sequence
from onnxbake.chat.stream import Stream
from onnxbake.errors import CancelledError, InputError
from onnxbake.tensors import Tensors


class Conversation:
    """A chat with a bundle, from `Bundle.conversation`. It takes one turn at a time.

    A turn is kept only once its answer is complete. One that fails, is cancelled, is constrained
    and cut short, or whose stream is not read to its end changes nothing. Starting a turn, or
    changing `messages`, cancels any turn that is unfinished.
    """

    messages: list[dict[str, Any]]
    """The messages so far. The list may be edited or replaced.

    If the bundle can stream, the model reads them again only from the first token that differs.
    """

    last_result: Result | None
    """The details of the last turn that was kept, such as why its answer ended."""

    def __init__(self, caller: Caller, system: str | None, parameters: Mapping[str, Any]) -> None:
        caller.require("generate", "messages")
        self.messages = [] if system is None else [_message("system", system, "system")]
        self.last_result = None
        self._caller, self._parameters = caller, parameters
        self._defaults = caller.parameter_feeds(parameters, streams=True)
        require_one_sequence(caller, self._defaults)
        self._state: Tensors = {}
        self._turns_begun = 0
        self._lock = threading.RLock()

    def send(
        self, text: str, *, cancellation: Cancellation | None = None, **parameters: Any
    ) -> str:
        """Returns the answer to the user's `text`, and adds both to `messages`."""
        feeds = self._feeds(parameters)
        refuse_tools(feeds, "send")
        question = _message("user", text, "text")
        return self._answer([question], feeds, parameters, cancellation).output

    def respond(
        self,
        text: str | Iterable[Message],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Response:
        """As `send`, but returns the whole turn, with any calls of tools.

        In place of the user's text it takes a list of messages, such as the results of those calls.
        """
        feeds = self._feeds(parameters)
        return Response.of(self._answer(_new_messages(text), feeds, parameters, cancellation))

    def _feeds(self, parameters: Mapping[str, Any]) -> Tensors:
        defaults = {name: value for name, value in self._defaults.items() if name != "chunk_tokens"}
        return self._caller.with_seed(defaults | self._caller.parameter_feeds(parameters))

    def _answer(
        self,
        messages: list[dict[str, Any]],
        feeds: Tensors,
        parameters: Mapping[str, Any],
        cancellation: Cancellation | None,
    ) -> Result:
        caller, cancellation = self._caller, cancellation or Cancellation()
        require_one_sequence(caller, feeds)
        turn = _Turn(self, messages)
        outputs = caller.run({**feeds, **turn.prompt}, cancellation, with_state=True)
        ((result,),) = read_results(outputs)
        warn_if_truncated(caller, [result.truncated], CONVERSATION)
        raise_if_cancelled(cancellation)
        answer_check(caller.metadata, parameters, self._parameters)(result)
        turn.commit(result, caller.next_state(outputs))
        return result

    def stream(
        self,
        text: str | Iterable[Message],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Stream:
        """As `respond`, but in pieces. The turn joins `messages` when the stream ends."""
        caller, cancellation = self._caller, cancellation or Cancellation()
        caller.require("generate", "stream")
        feeds = self._defaults | caller.parameter_feeds(parameters, streams=True)
        require_one_sequence(caller, feeds)
        turn = _Turn(self, _new_messages(text))
        search = PausedSearch(caller, turn.prompt, feeds, cancellation)
        warn_if_truncated(caller, [search.so_far.truncated], CONVERSATION)
        check = answer_check(caller.metadata, parameters, self._parameters)
        return Stream(search, cancellation, check, turn)


class _Turn:
    """New messages that await their answer. Creating one makes it the conversation's latest."""

    def __init__(self, conversation: Conversation, messages: list[dict[str, Any]]) -> None:
        self._conversation, self._messages = conversation, messages
        with conversation._lock:
            self._history = checked_messages(conversation.messages)
            feeds = message_feeds(conversation._caller, [*self._history, *messages])
            self.prompt = {**conversation._state, **feeds}
            conversation._turns_begun += 1
            self._number = conversation._turns_begun

    def check(self) -> None:
        if self._number != self._conversation._turns_begun:
            raise CancelledError("this turn was cancelled, because a later one has begun")
        if self._history != list(self._conversation.messages):
            raise CancelledError("this turn was cancelled, because the messages were changed")

    def commit(self, result: Result, state: Tensors) -> None:
        conversation = self._conversation
        with conversation._lock:
            self.check()
            conversation.messages += *self._messages, Response.of(result).message
            conversation.last_result, conversation._state = result, state


def _new_messages(text: object) -> list[dict[str, Any]]:
    is_list = isinstance(text, Iterable) and not isinstance(text, str | bytes)
    return checked_messages(text) if is_list else [_message("user", text, "text")]


def _message(role: str, content: object, argument: str) -> dict[str, str]:
    if not isinstance(content, str):
        raise InputError(f"{argument} must be a str, not {type(content).__name__}")
    return {"role": role, "content": content}
