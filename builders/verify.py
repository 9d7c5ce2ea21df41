"""Finding the verifier that compares a bundle with transformers."""

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Verifier
from onnxbake.builders.tasks.registry import task_of
from onnxbake.bundle import Bundle


def verifier_for(bundle: Bundle, model: str | None = None) -> Verifier:
    """`model` replaces the source that the bundle names, such as a folder that has moved."""
    metadata = bundle.metadata
    source = (model, None) if model else (metadata["model"], metadata["revision"])
    return task_of(bundle).verifier(bundle, Checkpoint.find(*source))
