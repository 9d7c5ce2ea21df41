"""The Python wrapper. It only feeds and reads tensors: the graph does all the work."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, cast, overload

from onnxbake import tensors
from onnxbake.calling.batched_call import call_in_batches
from onnxbake.calling.caller import Caller
from onnxbake.calling.cancellation import Cancellation
from onnxbake.calling.encoder_outputs import Classification
from onnxbake.calling.incomplete import answer_check, raise_if_incomplete
from onnxbake.calling.outputs import (
    Answer,
    Response,
    Result,
    read_answers,
    read_ids,
    read_results,
)
from onnxbake.calling.tool_feeds import refuse_tools
from onnxbake.calling.truncation import CONVERSATION, TEXT, warn_if_truncated
from onnxbake.chat.conversation import Conversation
from onnxbake.chat.messages import Message, checked_messages, message_feeds
from onnxbake.chat.paused_search import PausedSearch, require_one_sequence
from onnxbake.chat.stream import Stream
from onnxbake.encoder_methods import EncoderMethods
from onnxbake.errors import BundleError, InputError
from onnxbake.opening.bundle_file import BundleFile
from onnxbake.opening.session import open_session
from onnxbake.speech.methods import SpeechMethods


class Bundle(EncoderMethods, SpeechMethods):
    """A baked model. Any number of threads may share one.

    A list may have any length: it is run in batches, and its results keep their order.
    `threads` is how many cores a call may use. The default is all of them.

    The weights are mapped from the file, which must then not be written to. With `weights="copied"`
    they take more memory, and the file is not needed afterwards. The data file of a bundle over
    2 GB is always mapped. `checksum=False` saves the time of reading the whole file, and so lets
    damage in its middle pass.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        threads: int | None = None,
        weights: Literal["mapped", "copied"] = "mapped",
        checksum: bool = True,
    ) -> None:
        if weights not in ("mapped", "copied"):
            raise InputError(f'weights must be "mapped" or "copied", not {weights!r}')
        if not isinstance(checksum, bool):
            raise InputError(f"checksum must be True or False, not {checksum!r}")
        file = BundleFile(path, checksum=checksum, is_mapped=weights == "mapped")
        self._path = Path(path).absolute()
        self._session, self._metadata = open_session(file, threads)
        self._caller = Caller(self._session, self._metadata, file.mapped)

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The source model, the task, the baked defaults and the limits."""
        return self._metadata

    @property
    def parameters(self) -> list[str]:
        """The parameters that this bundle's calls take. Only a stream takes `chunk_tokens`."""
        return list(self._caller.parameters)

    @overload
    def generate(
        self, text: str, *, cancellation: Cancellation | None = None, **parameters: Any
    ) -> str: ...

    @overload
    def generate(
        self, text: Iterable[str], *, cancellation: Cancellation | None = None, **parameters: Any
    ) -> list[str]: ...

    def generate(
        self,
        text: str | Iterable[str],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Any:
        """Returns the generated text: a str for a str, and a list for a list.

        When `num_return_sequences` is above 1, each str is a list of that many instead. If an input
        is too long for the model, it is truncated with a `TruncationWarning`.

        If the bundle was baked `--with grammar`, one of `choices`, `regex`, `json_schema` and
        `grammar` can hold the output to a form. Every method that generates takes them. If a
        limit or a stop string cuts such an output short, this raises `IncompleteAnswerError`.
        """
        rows = self.run(text, cancellation=cancellation, **parameters)
        only = TEXT if isinstance(text, str) else None
        warn_if_truncated(self._caller, [results[0].truncated for results in rows], only)
        raise_if_incomplete(self._metadata, parameters, rows)
        outputs = [_outputs(results) for results in rows]
        return outputs[0] if only else outputs

    def run(
        self,
        text: str | Iterable[str],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> list[list[Result]]:
        """Returns, for each text, its `num_return_sequences` results with all their details.

        An incomplete answer does not raise here: its `finish_reason` is not "eos".
        """
        texts = {"text": tensors.as_list(text)}
        return call_in_batches(
            self._caller, "generate", texts, parameters, cancellation, read_results
        )

    def chat(
        self,
        messages: Iterable[Message],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> str:
        """Returns the answer to the last of the `messages`, as `generate` does for one text.

        A message is a dict such as `{"role": "user", "content": "Hello"}`. The bundle must be baked
        `--with messages`.
        """
        self._caller.require("generate", "messages")
        feeds = self._caller.parameter_feeds(parameters)
        refuse_tools(feeds, "chat")
        return cast("str", _outputs(self._answers(messages, feeds, parameters, cancellation)))

    def respond(
        self,
        messages: Iterable[Message],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Response:
        """Returns the model's turn after the `messages`: its text, its reasoning and its calls.

        If the bundle was baked `--with tools`, this takes `tools`, as transformers does, and a
        `tool_choice` of "auto", "none", "required" or a tool's name. So do streams and
        conversations. A call that is cut short raises `IncompleteAnswerError`.
        """
        self._caller.require("generate", "messages")
        feeds = self._caller.parameter_feeds(parameters)
        require_one_sequence(self._caller, feeds)
        return Response.of(self._answers(messages, feeds, parameters, cancellation)[0])

    def _answers(
        self,
        messages: Iterable[Message],
        feeds: tensors.Tensors,
        parameters: Mapping[str, Any],
        cancellation: Cancellation | None,
    ) -> list[Result]:
        caller = self._caller
        feeds = caller.with_seed(feeds) | message_feeds(caller, messages)
        (results,) = read_results(caller.run(feeds, cancellation))
        warn_if_truncated(caller, [results[0].truncated], CONVERSATION)
        raise_if_incomplete(self._metadata, parameters, [results])
        return results

    def stream(
        self,
        text: str | Iterable[Message],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Stream:
        """Returns the answer to one text, or to a list of messages, as an iterator over its pieces.

        The model reads the prompt before this returns, so a bad argument raises here. The bundle
        must be baked `--with stream`. `chunk_tokens` sets how many tokens each call of the graph
        generates. By default that follows the model's speed.
        """
        caller, cancellation = self._caller, cancellation or Cancellation()
        if isinstance(text, str):
            caller.require("generate", "stream")
            prompt, which = caller.text_feeds("text", tensors.encoded("text", [text])), TEXT
        else:
            messages = tensors.as_list(text)
            if isinstance(text, Mapping) or not all(isinstance(it, Mapping) for it in messages):
                raise InputError(
                    "a stream takes one text at a time: give a str, or a list of messages"
                )
            caller.require("generate", "messages", "stream")
            prompt, which = message_feeds(caller, messages), CONVERSATION
        feeds = caller.parameter_feeds(parameters, streams=True)
        require_one_sequence(caller, feeds)
        search = PausedSearch(caller, prompt, feeds, cancellation)
        warn_if_truncated(caller, [search.so_far.truncated], which)
        return Stream(search, cancellation, answer_check(self._metadata, parameters))

    def conversation(self, system: str | None = None, **parameters: Any) -> Conversation:
        """Returns a new conversation, in which `parameters` are the defaults of each turn.

        `system` replaces any baked system message. The bundle must be baked `--with messages`. If
        it has `stream` too, a turn reads only the last answer and the new message.
        """
        return Conversation(self._caller, system, parameters)

    def choose(
        self,
        prompt: str | Iterable[Message],
        choices: Iterable[str],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Classification:
        """Returns the likeliest of the `choices` as the whole answer to a text or to messages.

        Its `scores` are the model's probabilities of the choices, scaled to add up to 1. The bundle
        must be baked `--with scores`.
        """
        self._caller.require("generate", "scores")
        if isinstance(choices, str):
            raise InputError('choices must be a list, such as ["yes", "no"], not one string')
        choices = list(choices)
        given = parameters | {"choices": choices, "score_choices": True}
        outputs = self._run_one(prompt, given, cancellation)
        which = TEXT if isinstance(prompt, str) else CONVERSATION
        warn_if_truncated(self._caller, outputs["truncated"].tolist(), which)
        scores = dict(zip(choices, outputs["choice_scores"][0].tolist(), strict=True))
        return Classification(*max(scores.items(), key=lambda item: item[1]), scores)

    def count_tokens(self, prompt: str | Iterable[Message], **parameters: Any) -> int:
        """Returns the length of a text or of messages as a prompt, even if that is too long to run.

        It counts the chat template, unless `apply_template` is false, and any `tools`.
        """
        self._caller.require("generate")
        if "counted_tokens" not in self._metadata["limits"]:
            cure = "bake it again, and leave max_new_tokens exposed"
            raise BundleError(f"this bundle cannot count tokens: {cure}")
        return len(read_ids(self._run_one(prompt, parameters | {"max_new_tokens": 0}, None))[0])

    def _run_one(
        self,
        prompt: str | Iterable[Message],
        parameters: Mapping[str, Any],
        cancellation: Cancellation | None,
    ) -> tensors.Tensors:
        caller = self._caller
        if isinstance(prompt, str):
            feeds = caller.text_feeds("text", tensors.encoded("text", [prompt]))
        else:
            messages = checked_messages(prompt)
            caller.require("generate", "messages")
            feeds = message_feeds(caller, messages)
        return caller.run(feeds | caller.parameter_feeds(parameters), cancellation)

    @overload
    def answer(
        self,
        question: str,
        context: str,
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Answer: ...

    @overload
    def answer(
        self,
        question: str | Iterable[str],
        context: str | Iterable[str],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> list[Answer]: ...

    def answer(
        self,
        question: str | Iterable[str],
        context: str | Iterable[str],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Any:
        """Returns an `Answer` if both arguments are a str, and otherwise a list of them.

        If one is a str and the other a list, the str is paired with each entry of the list.
        """
        questions, contexts = tensors.as_list(question), tensors.as_list(context)
        texts = {
            "question": questions * len(contexts) if isinstance(question, str) else questions,
            "context": contexts * len(questions) if isinstance(context, str) else contexts,
        }
        answers = call_in_batches(
            self._caller, "question-answering", texts, parameters, cancellation, read_answers
        )
        return answers[0] if isinstance(question, str) and isinstance(context, str) else answers

    @overload
    def tokenize(self, text: str, *, cancellation: Cancellation | None = None) -> list[int]: ...  # type: ignore[overload-overlap]

    @overload
    def tokenize(
        self, text: Iterable[str], *, cancellation: Cancellation | None = None
    ) -> list[list[int]]: ...

    def tokenize(
        self, text: str | Iterable[str], *, cancellation: Cancellation | None = None
    ) -> Any:
        """Returns the token ids of a str, or of each str in a list. The task must be `tokenize`."""
        rows = call_in_batches(
            self._caller, "tokenize", {"text": tensors.as_list(text)}, {}, cancellation, read_ids
        )
        return rows[0] if isinstance(text, str) else rows


def _outputs(results: list[Result]) -> str | list[str]:
    """Returns the text of a row's only result, or a list if it has several."""
    return results[0].output if len(results) == 1 else [result.output for result in results]
