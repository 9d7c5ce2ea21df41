"""The parameters of a call that generates text. Names mean what they mean in transformers."""

from dataclasses import replace

from onnxbake.graphs.parameters import FLOAT_TINY, MAX_INPUT_LENGTH, Parameter

_TABLE = (
    Parameter("max_length", "integer", None, "Most tokens, with the start token or prompt.", 1),
    Parameter("max_new_tokens", "integer", None, "Most tokens to generate.", 1),
    Parameter("min_length", "integer", None, "Fewest tokens, counted as max_length is.", 0),
    Parameter("min_new_tokens", "integer", None, "Fewest tokens to generate before EOS.", 0),
    Parameter("num_beams", "integer", 1, "Beams to search with.", 1, 64),
    Parameter("num_return_sequences", "integer", 1, "Results for each text.", 1, 64),
    Parameter("no_repeat_ngram_size", "integer", 0, "Size of n-grams that may not recur.", 0),
    Parameter("top_k", "integer", 50, "Sample among this many tokens; 0 for all.", 0),
    Parameter("temperature", "number", 1.0, "Divides the logits; 0 means no sampling.", 0),
    Parameter("top_p", "number", 1.0, "Sample among the likeliest tokens with this mass.", 0, 1),
    Parameter("min_p", "number", 0.0, "Drop tokens below this share of the likeliest.", 0, 1),
    Parameter("repetition_penalty", "number", 1.0, "Above 1, discourages repeats.", FLOAT_TINY),
    Parameter("length_penalty", "number", 1.0, "A beam's score is divided by length ** this."),
    Parameter("do_sample", "integer", 0, "Whether to sample.", 0, 1),
    Parameter("seed", "integer", None, "Makes sampling repeatable.", per_row=True),
    Parameter("forced_bos_token_id", "id", -1, "The first token to generate."),
    Parameter("suppress_tokens", "ids", [-1], "Tokens never to generate."),
    Parameter("eos_token_id", "ids", [-1], "Tokens that end a result."),
    Parameter("stop", "strings", [], "The output ends before the first of these strings."),
    MAX_INPUT_LENGTH,
    Parameter("apply_template", "integer", 1, "Whether to use the prefix and chat template.", 0, 1),
)

PARAMETERS = {parameter.name: parameter for parameter in _TABLE}

WIDER_IN_A_CALL = {"max_new_tokens": replace(PARAMETERS["max_new_tokens"], low=0)}
"""A call may also ask for no tokens, to have its prompt only tokenized. A bake may not."""

CHUNK_TOKENS = Parameter("chunk_tokens", "integer", None, "Pause after about this many tokens.", 1)
"""Every bundle that streams has this input, and no other bundle does."""

PARALLEL_TOOL_CALLS = Parameter(
    "parallel_tool_calls", "integer", None, "0 allows a turn only one call of a tool.", 0, 1
)
"""Every bundle that takes tools has this input, and no other bundle does."""

SCORE_CHOICES = Parameter(
    "score_choices", "integer", None, "1 scores each of the choices, and gives the best.", 0, 1
)
"""Every bundle with the feature `scores` has this input, and no other bundle does."""
