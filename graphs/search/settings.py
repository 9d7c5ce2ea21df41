"""The search settings in effect for one call, worked out from the caller's and the baked ones."""

from dataclasses import dataclass

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import isin, maximum, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.parameters import DEFAULT_NEW_TOKENS


@dataclass(frozen=True)
class Settings:
    """Scalars, but for the last three. Lengths count new tokens only."""

    start_token: int
    early_stopping: bool | str
    max_new_tokens: Array
    min_new_tokens: Array
    sampling: Array
    beams: Array
    returns: Array
    temperature: Array
    top_k: Array
    top_p: Array
    min_p: Array
    seeded: Array
    seed: Array
    repetition_penalty: Array
    length_penalty: Array
    no_repeat_ngram_size: Array
    forced_bos: Array
    suppressed: Array
    eos: Array
    stops: Array

    @property
    def lanes(self) -> Array:
        """How many sequences of each text are grown side by side: its beams, or its samples."""
        return maximum(self.beams, self.returns)


@scope("settings")
def resolve(arguments: Arguments, start_token: int, early_stopping: bool | str) -> Settings:
    most, fewest = _lengths(arguments, prompt_length=1)
    sampling, beams = _strategy(arguments)
    returns, stops = arguments.single("num_return_sequences"), arguments.strings("stop")
    message = "num_return_sequences must be at most num_beams, unless sampling"
    returns = require(returns, sampling | (returns <= beams), message)
    message = "stop needs num_beams to be 1"
    beams = require(beams, (beams == 1) | (stops.size(0) == 0), message)
    forced_bos, suppressed = (
        arguments.single("forced_bos_token_id"),
        arguments.ids("suppress_tokens"),
    )
    message = "forced_bos_token_id must not be among suppress_tokens"
    beams = require(beams, ~isin(forced_bos, suppressed), message)
    return Settings(
        start_token=start_token,
        early_stopping=early_stopping,
        max_new_tokens=most,
        min_new_tokens=fewest,
        sampling=sampling,
        beams=beams,
        returns=returns,
        temperature=arguments.single("temperature"),
        top_k=arguments.single("top_k"),
        top_p=arguments.single("top_p"),
        min_p=arguments.single("min_p"),
        seeded=arguments.given("seed") | ("seed" in arguments.defaults),
        seed=arguments.single("seed", 0),
        repetition_penalty=arguments.single("repetition_penalty"),
        length_penalty=arguments.single("length_penalty"),
        no_repeat_ngram_size=arguments.single("no_repeat_ngram_size"),
        forced_bos=forced_bos,
        suppressed=suppressed,
        eos=arguments.ids("eos_token_id"),
        stops=stops,
    )


def _lengths(arguments: Arguments, prompt_length: int) -> tuple[Array, Array]:
    """The most and the fewest new tokens."""

    def bound(side: str, otherwise: int) -> tuple[Array, Array]:
        """The caller beats the baked default. At one level, new tokens beat total length."""
        new, total = f"{side}_new_tokens", f"{side}_length"
        only_total_baked = total in arguments.defaults and new not in arguments.defaults
        by_total = ~arguments.given(new) & (arguments.given(total) | only_total_baked)
        value = where(
            by_total, arguments.single(total, 0) - prompt_length, arguments.single(new, otherwise)
        )
        return value, arguments.given(new) | arguments.given(total)

    most, most_given = bound("max", DEFAULT_NEW_TOKENS)
    fewest, fewest_given = bound("min", 0)
    most = require(most, most >= 1, "max_length must be at least 2: it counts the start token")
    message = "min_length or min_new_tokens must not be above max_length or max_new_tokens"
    most = require(most, ~(most_given & fewest_given) | (fewest <= most), message)
    return where(fewest_given, maximum(most, fewest), most), fewest


def _strategy(arguments: Arguments) -> tuple[Array, Array]:
    """Whether to sample, and the number of beams."""
    given = arguments.given
    warm = arguments.single("temperature") > 0
    asks_sampling = given("temperature") | given("top_p") | given("top_k") | given("min_p")
    asks_beams = given("num_beams") & (arguments.single("num_beams") > 1)
    do_sample = arguments.single("do_sample") == 1
    implied = asks_sampling | (do_sample & ~asks_beams)
    sampling = warm & where(given("do_sample"), do_sample, implied)
    message = (
        "num_beams must be 1 when sampling, which do_sample, temperature, top_p, top_k and min_p"
        " turn on: leave out one side"
    )
    sampling = require(sampling, ~(sampling & asks_beams), message)
    return sampling, where(sampling, 1, arguments.single("num_beams"))
