"""Comparing a bundle with transformers, in one file for each task."""

from collections.abc import Callable

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.answer.verifier import AnswerVerifier
from onnxbake.builders.tasks.comparison import Verifier
from onnxbake.builders.tasks.generate.verifier import GenerationVerifier
from onnxbake.builders.tasks.tokenize.verifier import TokenizerVerifier
from onnxbake.bundle import Bundle

_VERIFIERS: dict[str, Callable[[Bundle, Checkpoint], Verifier]] = {
    "generate": GenerationVerifier,
    "question-answering": AnswerVerifier,
    "tokenize": TokenizerVerifier,
}


def verifier_for(bundle: Bundle, model: str | None = None) -> Verifier:
    """`model` replaces the source that the bundle names, such as a folder that has moved."""
    metadata = bundle.metadata
    source = (model, None) if model else (metadata["model"], metadata["revision"])
    return _VERIFIERS[metadata["task"]](bundle, Checkpoint.find(*source))
