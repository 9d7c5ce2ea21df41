"""The task `question-answering`: the answer to a question is a slice of its context."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from onnxbake.builders.tasks.task import Outputs, Task, Traits
from onnxbake.bundle import Bundle
from onnxbake.graphs.tasks.answer.parameters import PARAMETERS

if TYPE_CHECKING:
    from onnxbake.builders.checkpoint.folder import Checkpoint
    from onnxbake.builders.options import Options
    from onnxbake.builders.tasks.comparison import Verifier


class QuestionAnswering(Task):
    name = "question-answering"
    text_inputs: ClassVar = {"question": "Who won?", "context": "The race was won by Ada."}
    main_output = "answer"
    options = ("precision", "defaults")
    parameters = PARAMETERS
    exposed_by_default = ("max_answer_length", "handle_impossible_answer")

    def fits(self, traits: Traits) -> bool:
        return traits.has_class("ForQuestionAnswering")

    def build(self, checkpoint: Checkpoint, options: Options) -> dict[str, Any]:
        from onnxbake.builders.tasks.answer.build import build

        return build(checkpoint, options, self)

    def call(self, bundle: Bundle, *texts: Sequence[str], **keywords: Any) -> list[list[Outputs]]:
        questions, contexts = map(list, texts)
        answers = bundle.answer(questions, contexts, **keywords)
        return [[vars(answer)] for answer in answers]

    def verifier(self, bundle: Bundle, checkpoint: Checkpoint) -> Verifier:
        from onnxbake.builders.tasks.answer.verifier import AnswerVerifier

        return AnswerVerifier(bundle, checkpoint)

    def try_out(self, bundle: Bundle) -> None:
        """The question is one token, so that it fits the smallest window."""
        bundle.answer("?", "Yes.")
