"""The base of the tasks that read a text with an encoder."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from onnxbake.builders.tasks.task import Outputs, Task
from onnxbake.bundle import Bundle
from onnxbake.encoder_methods import encode
from onnxbake.graphs.tasks.encode.parameters import PARAMETERS


class EncoderTask(Task):
    text_inputs: ClassVar = {"text": "Ada Lovelace was born in London."}
    batch_size = 128  # The graph skips padding and bounds its own memory.
    agreement = "results are close to those of fp32"
    options: ClassVar[tuple[str, ...]] = ("precision", "defaults", "input_limit")
    parameters = PARAMETERS
    exposed_by_default: ClassVar[tuple[str, ...]] = ("max_input_length",)

    @abstractmethod
    def outputs(self, result: Any) -> Outputs:
        """Return what the wrapper's method gives for one text as its outputs, by name."""

    def call(self, bundle: Bundle, *texts: Sequence[str], **keywords: Any) -> list[list[Outputs]]:
        rows = encode(
            bundle, self.name, dict(zip(self.text_inputs, texts, strict=False)), **keywords
        )
        return [[self.outputs(row.result) | {"truncated": row.truncated}] for row in rows]
