"""The parameters of the tasks that read a text with an encoder."""

from typing import Literal, TypeAlias

from onnxbake.graphs.parameters import MAX_INPUT_LENGTH, Parameter

Aggregation: TypeAlias = Literal["first", "max", "average", "simple"]
"""The pipeline's `aggregation_strategy`, which is chosen by the bake and not in a call."""

PROMPT = Parameter("prompt", "strings", [], "The name of a prompt to put before each text.", high=1)
HYPOTHESIS_TEMPLATE = Parameter(
    "hypothesis_template",
    "strings",
    ["This example is {}."],
    "The sentence that a text is tested for, with {} in the place of the label.",
    high=1,
)
MULTI_LABEL = Parameter(
    "multi_label", "integer", 0, "Whether to score each label alone, as several may be true.", 0, 1
)

PARAMETERS = {MAX_INPUT_LENGTH.name: MAX_INPUT_LENGTH}
PROMPTED_PARAMETERS = PARAMETERS | {PROMPT.name: PROMPT}
ZERO_SHOT_PARAMETERS = PARAMETERS | {it.name: it for it in (HYPOTHESIS_TEMPLATE, MULTI_LABEL)}
