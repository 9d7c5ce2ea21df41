"""The parameters of a call that transcribes speech."""

from onnxbake.graphs.audio.parameters import AUDIO_PARAMETERS
from onnxbake.graphs.parameters import Parameter
from onnxbake.graphs.tasks.generate.parameters import PARAMETERS as SEARCH_PARAMETERS

_OWN = (
    Parameter("language", "strings", [], "The spoken language, or none to detect it.", high=1),
    Parameter("translate", "integer", 0, "Whether to write English, whatever is spoken.", 0, 1),
    Parameter("timestamps", "integer", 0, "Whether to time the segments of a short clip.", 0, 1),
    Parameter(
        "silence_threshold", "number", 7.0, "A window that rises by fewer decibels is silent.", 0
    ),
    Parameter(
        "no_speech_threshold",
        "number",
        0.6,
        "Drop an unsure window that is likelier than this to hold no speech.",
        0,
        1,
    ),
    Parameter(
        "logprob_threshold", "number", -1.0, "A lower mean log-probability counts as unsure."
    ),
)

_OF_THE_SEARCH = (
    *("max_new_tokens", "num_beams", "length_penalty", "repetition_penalty"),
    *("no_repeat_ngram_size", "suppress_tokens", "do_sample", "temperature", "top_k", "top_p"),
    *("min_p", "seed"),
)
"""Each applies to every window. The search's other parameters keep their defaults."""

PARAMETERS = {
    **AUDIO_PARAMETERS,
    **{parameter.name: parameter for parameter in _OWN},
    **{name: SEARCH_PARAMETERS[name] for name in _OF_THE_SEARCH},
}

CHUNK_WINDOWS = Parameter("chunk_windows", "integer", None, "Pause after this many windows.", 1)
"""Every bundle that streams has this input, and no other bundle does."""
