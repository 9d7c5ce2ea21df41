"""Works out the tokens that each text's search starts from, and how many it may generate.

The limits are per text, because `max_length` and `min_length` count the prompt of a decoder-only
model, and each text must get the result that it would get alone.
"""

from typing import NamedTuple

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, full, maximum, minimum, where
from onnxbake.graphs.core.ragged import left_padded
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Model
from onnxbake.graphs.parameters import DEFAULT_NEW_TOKENS


class Plan(NamedTuple):
    """The decoder's tokens so far in each row, and the limits on how many may follow them."""

    history: Array
    """[rows, width], padded on the left with -1. At first it is the start token or the prompt."""

    max_new_tokens: Array
    min_new_tokens: Array
    """Both are [rows], and count from the end of the history."""

    def take(self, rows: Array) -> "Plan":
        return Plan(*(column[rows] for column in self))

    def after(self, generated: Array) -> "Plan":
        """Return the plan with `generated` [rows, time], padded with -1, added to the history."""
        lengths = (generated >= 0).sum(1)
        whole = concat([self.history, generated], axis=1)
        history = cond(
            lengths.min() < generated.size(1),
            lambda: left_padded(whole, ends=self.history.size(1) + lengths),
            lambda: whole,
        )
        return Plan(history, self.max_new_tokens - lengths, self.min_new_tokens - lengths)


@scope("plan")
def make_plan(ids: Array, arguments: Arguments, start_token: int | None, model: Model) -> Plan:
    """Return a plan with a row for each text. With no `start_token`, results continue `ids`."""
    history = left_padded(ids) if start_token is None else full([ids.size(0), 1], start_token)
    used = (history >= 0).sum(1)
    max_new, max_given = _new_token_limit(arguments, "max", used, DEFAULT_NEW_TOKENS)
    min_new, min_given = _new_token_limit(arguments, "min", used, 0)

    message = "max_length must be at least 2: it counts the start token"
    if start_token is None:
        message = (
            "max_length must be above the prompt's length, which it counts: use max_new_tokens"
        )
    max_new = require(max_new, (max_new >= 1).all() | arguments.given("max_new_tokens"), message)
    message = "min_length or min_new_tokens must not be above max_length or max_new_tokens"
    max_new = require(max_new, ~(max_given & min_given) | (min_new <= max_new).all(), message)
    # A minimum that the caller gave raises a default maximum.
    max_new = where(min_given, maximum(max_new, min_new), max_new)
    return within_context(Plan(history, max_new, min_new), model)


def with_room(plan: Plan, arguments: Arguments, tokens: Array, model: Model) -> Plan:
    """Raise a default length limit by so many `tokens`. A limit that the caller gave stays."""
    more = where(_has_requested_limit(arguments), 0, tokens)
    return within_context(plan._replace(max_new_tokens=plan.max_new_tokens + more), model)


def under_ceiling(plan: Plan, arguments: Arguments, engine_limit: int) -> tuple[Plan, Array]:
    """Treat the checkpoint's own length limit as a ceiling, unless the caller gave a limit.

    Fine-tuning tools save the model's whole context as that limit. It is no request for so many
    tokens, so it is lowered to what the engine can do, and a call is expected to end early.

    Returns the new plan, and the number of tokens to expect [rows], for the check on total work.
    """
    is_request = _has_requested_limit(arguments)

    def lowered_to(ceiling: int) -> Array:
        lowered = minimum(plan.max_new_tokens, maximum(plan.min_new_tokens, ceiling))
        return where(is_request, plan.max_new_tokens, lowered)

    return plan._replace(max_new_tokens=lowered_to(engine_limit)), lowered_to(DEFAULT_NEW_TOKENS)


def _has_requested_limit(arguments: Arguments) -> Array:
    return arguments.given("max_length") | arguments.given("max_new_tokens")


def within_context(plan: Plan, model: Model) -> Plan:
    """Lower each row's limit to the positions that the model has left."""
    max_new, used = plan.max_new_tokens, (plan.history >= 0).sum(1)
    if model.max_positions is not None:
        max_new = minimum(max_new, model.max_positions - used)
    if model.short_context is not None:
        room = model.short_context + 1 - used
        max_new = where(room > 0, minimum(max_new, room), max_new)
    return plan._replace(max_new_tokens=max_new)


def _new_token_limit(
    arguments: Arguments, side: str, used: Array, fallback: int
) -> tuple[Array, Array]:
    """Return the "min" or "max" limit in new tokens [rows], and whether the caller gave it.

    The caller's value takes precedence over a baked default. If both forms come from the same
    source, `*_new_tokens` takes precedence over `*_length`, which counts the `used` tokens too.
    """
    new, total = f"{side}_new_tokens", f"{side}_length"
    only_total_baked = total in arguments.defaults and new not in arguments.defaults
    by_total = ~arguments.given(new) & (arguments.given(total) | only_total_baked)
    value = where(by_total, arguments.single(total, 0) - used, arguments.single(new, fallback))
    return value, arguments.given(new) | arguments.given(total)
