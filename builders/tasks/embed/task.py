"""The task `embed`: each text becomes a vector, and texts of like meaning get close ones."""

from typing import ClassVar

from onnxbake.builders.tasks.encode.task import EncoderTask
from onnxbake.builders.tasks.task import Outputs, Traits
from onnxbake.bundle import Bundle
from onnxbake.graphs.tasks.encode.parameters import PROMPTED_PARAMETERS
from onnxbake.tensors import Tensor


class Embed(EncoderTask):
    name = "embed"
    method = "embed"
    main_output = "embedding"
    verifier_class = "EmbeddingVerifier"
    source_library = "sentence-transformers"
    options = (*EncoderTask.options, "pooling", "normalize", "dimensions", "prompts", "chat")
    parameters = PROMPTED_PARAMETERS
    metavars: ClassVar = {"prompt": "NAME"}
    exposed_by_default = ("max_input_length", "prompt")

    def fits(self, traits: Traits) -> bool:
        return traits.is_embedder

    def outputs(self, result: Tensor) -> Outputs:
        return {"embedding": result}

    def vector_size(self, bundle: Bundle) -> int:
        return int(bundle.metadata["dimensions"])
