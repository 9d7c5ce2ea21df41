"""Works out one call's generation settings, from the caller's arguments and the defaults."""

from dataclasses import dataclass

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import INT64, Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import isin, maximum, where
from onnxbake.graphs.core.trace import scope


@dataclass(frozen=True)
class FixedSettings:
    """Settings that are fixed at bake time, under their names in `GenerationConfig`."""

    decoder_start_token_id: int | None
    """None for a decoder-only model."""

    bos_token_id: int | None
    early_stopping: bool | str
    forced_eos_token_id: list[int]
    bad_words_ids: list[list[int]]
    renormalize_logits: bool


@dataclass(frozen=True)
class Settings:
    """The settings in effect for one call. Arrays are scalars, except for the last four."""

    fixed: FixedSettings
    may_have_beams: bool
    """False if `num_beams` is frozen at 1."""

    sampling: Array
    num_beams: Array
    num_return_sequences: Array
    temperature: Array
    top_k: Array
    top_p: Array
    min_p: Array
    seeded: Array
    """Whether a seed was given or baked. Otherwise the graph draws one for each text."""

    repetition_penalty: Array
    length_penalty: Array
    no_repeat_ngram_size: Array
    forced_bos_token_id: Array
    """-1 if there is none."""

    seeds: Array
    """[1] or [texts]"""

    suppress_tokens: Array
    eos_token_ids: Array
    stop_strings: Array

    @property
    def sequences_per_text(self) -> Array:
        """How many sequences of each text are grown side by side: its beams, or its samples."""
        return maximum(self.num_beams, self.num_return_sequences)


@scope("settings")
def resolve_settings(arguments: Arguments, fixed: FixedSettings, may_have_beams: bool) -> Settings:
    """Return the settings, behind checks that refuse combinations that contradict each other."""
    sampling, beams = _decoding_strategy(arguments)
    returns = arguments.single("num_return_sequences")
    stops = arguments.strings("stop")
    message = "num_return_sequences must be at most num_beams, unless sampling"
    returns = require(returns, sampling | (returns <= beams), message)
    message = "stop needs num_beams to be 1"
    beams = require(beams, (beams == 1) | (stops.size(0) == 0), message)
    forced_bos = arguments.single("forced_bos_token_id")
    suppressed = arguments.ids("suppress_tokens")
    message = "forced_bos_token_id must not be among suppress_tokens"
    beams = require(beams, ~isin(forced_bos, suppressed), message)
    if fixed.forced_eos_token_id:
        message = f"suppress_tokens must not hold the forced EOS, {fixed.forced_eos_token_id[0]}"
        forced_eos = constant(fixed.forced_eos_token_id, INT64)
        beams = require(beams, ~isin(forced_eos, suppressed).any(), message)
    return Settings(
        fixed=fixed,
        may_have_beams=may_have_beams,
        sampling=sampling,
        num_beams=beams,
        num_return_sequences=returns,
        temperature=arguments.single("temperature"),
        top_k=arguments.single("top_k"),
        top_p=arguments.single("top_p"),
        min_p=arguments.single("min_p"),
        seeded=arguments.given("seed") | ("seed" in arguments.defaults),
        repetition_penalty=arguments.single("repetition_penalty"),
        length_penalty=arguments.single("length_penalty"),
        no_repeat_ngram_size=arguments.single("no_repeat_ngram_size"),
        forced_bos_token_id=forced_bos,
        seeds=arguments.per_row("seed", 0),
        suppress_tokens=suppressed,
        eos_token_ids=arguments.ids("eos_token_id"),
        stop_strings=stops,
    )


def _decoding_strategy(arguments: Arguments) -> tuple[Array, Array]:
    """Return whether to sample, and the number of beams.

    If the caller leaves out `do_sample`, giving a sampling parameter turns sampling on, and asking
    for beams turns a baked `do_sample` off. A temperature of 0 always turns it off.
    """
    given = arguments.given
    has_temperature = arguments.single("temperature") > 0
    asks_sampling = given("temperature") | given("top_p") | given("top_k") | given("min_p")
    asks_beams = given("num_beams") & (arguments.single("num_beams") > 1)
    do_sample = arguments.single("do_sample") == 1
    implied = asks_sampling | (do_sample & ~asks_beams)
    sampling = has_temperature & where(given("do_sample"), do_sample, implied)
    message = (
        "num_beams must be 1 when sampling, which do_sample, temperature, top_p, top_k and min_p"
        " turn on: leave out one side"
    )
    sampling = require(sampling, ~(sampling & asks_beams), message)
    return sampling, where(sampling, 1, arguments.single("num_beams"))
