"""The parameters of a call that answers questions."""

from onnxbake.graphs.parameters import Parameter

_TABLE = (
    Parameter("max_answer_length", "integer", 15, "Most tokens in an answer.", 1),
    Parameter("handle_impossible_answer", "integer", 0, "Whether there may be no answer.", 0, 1),
)

PARAMETERS = {parameter.name: parameter for parameter in _TABLE}
