"""The task `question-answering`: the answer to a question is a slice of its context."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from onnxbake.builders.tasks.batching import BatchRule
from onnxbake.builders.tasks.task import Outputs, Task, Traits
from onnxbake.bundle import Bundle
from onnxbake.graphs import limits
from onnxbake.graphs.tasks.answer.parameters import PARAMETERS


class QuestionAnswering(Task):
    name = "question-answering"
    method = "answer"
    text_inputs: ClassVar = {"question": "Who won?", "context": "The race was won by Ada."}
    main_output = "answer"
    verifier_class = "AnswerVerifier"
    options = ("precision", "defaults")
    parameters = PARAMETERS
    exposed_by_default = ("max_answer_length", "handle_impossible_answer")

    def fits(self, traits: Traits) -> bool:
        return traits.has_class("ForQuestionAnswering")

    def batch_rule(self, metadata: Mapping[str, Any]) -> BatchRule:
        """A batch has few enough windows as long as each moves on by 8 bytes of its context."""
        return BatchRule(bytes=8 * limits.WINDOWS)

    def call(self, bundle: Bundle, *texts: Sequence[str], **keywords: Any) -> list[list[Outputs]]:
        questions, contexts = map(list, texts)
        answers = bundle.answer(questions, contexts, **keywords)
        return [[vars(answer)] for answer in answers]

    def try_out(self, bundle: Bundle) -> None:
        """The question is one token, so that it fits the smallest window."""
        bundle.answer("?", "Yes.")
