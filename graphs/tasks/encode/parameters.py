"""The parameters of the tasks that read a text with an encoder."""

from typing import Literal, TypeAlias

from onnxbake.graphs.parameters import MAX_INPUT_LENGTH, Parameter

Aggregation: TypeAlias = Literal["first", "max", "average", "simple"]
"""The pipeline's `aggregation_strategy`, which is chosen by the bake and not in a call."""

PROMPT = Parameter("prompt", "strings", [], "The name of a prompt to put before each text.", high=1)

PARAMETERS = {MAX_INPUT_LENGTH.name: MAX_INPUT_LENGTH}
EMBED_PARAMETERS = PARAMETERS | {PROMPT.name: PROMPT}
