"""The parameters of the tasks that read a text with an encoder."""

from onnxbake.graphs.parameters import MAX_INPUT_LENGTH, Parameter

PROMPT = Parameter("prompt", "strings", [], "The name of a prompt to put before each text.", high=1)

PARAMETERS = {MAX_INPUT_LENGTH.name: MAX_INPUT_LENGTH}
EMBED_PARAMETERS = PARAMETERS | {PROMPT.name: PROMPT}
