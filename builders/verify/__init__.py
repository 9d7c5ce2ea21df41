"""Comparing a bundle with transformers, in one file for each task."""

from collections.abc import Callable

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.verify.answer import AnswerVerifier
from onnxbake.builders.verify.comparison import Verifier
from onnxbake.builders.verify.generate import GenerationVerifier
from onnxbake.builders.verify.tokenize import TokenizerVerifier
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
