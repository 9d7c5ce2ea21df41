"""What a search needs to know of each text: where it starts, and how long it may get."""

from typing import NamedTuple

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    minimum,
    pad,
    take_along,
    where,
)
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.parameters import DEFAULT_NEW_TOKENS


class Plan(NamedTuple):
    opening: Array
    """[rows, width]: the start token or the prompt, padded on the left with -1."""

    most: Array
    fewest: Array
    """Both [rows], in new tokens."""

    def take(self, rows: Array) -> "Plan":
        return Plan(*(column[rows] for column in self))

    def after(self, generated: Array) -> "Plan":
        """What is left once `generated` [rows, time] has joined the opening."""
        time = generated.size(1)
        return Plan(concat([self.opening, generated], axis=1), self.most - time, self.fewest - time)

    def along(self, draft: Array) -> "Plan":
        """For each row, `n + 1` rows: after none of its `draft` [rows, n], after one, and so on."""

        def widened() -> Plan:
            whole, used = self.after(draft).opening, arange(draft.size(1) + 1)
            windows = pad(whole, draft.size(1), 0, -1)[:, used[:, None] + arange(whole.size(1))]
            most, fewest = ((it[:, None] - used).reshape(-1) for it in (self.most, self.fewest))
            return Plan(windows.reshape(-1, whole.size(1)), most, fewest)

        return Plan(*cond(draft.size(1) > 0, widened, lambda: self))


@scope("plan")
def plan_for(
    ids: Array, arguments: Arguments, start_token: int | None, max_positions: int | None
) -> Plan:
    """With no `start_token`, results continue the prompts `ids`."""
    opening = _to_the_right(ids) if start_token is None else full([ids.size(0), 1], start_token)
    used = (opening >= 0).sum(1)
    most, most_given = _bound(arguments, "max", used, DEFAULT_NEW_TOKENS)
    fewest, fewest_given = _bound(arguments, "min", used, 0)

    message = "max_length must be at least 2: it counts the start token"
    if start_token is None:
        message = (
            "max_length must be above the prompt's length, which it counts: use max_new_tokens"
        )
    most = require(most, (most >= 1).all(), message)
    message = "min_length or min_new_tokens must not be above max_length or max_new_tokens"
    most = require(most, ~(most_given & fewest_given) | (fewest <= most).all(), message)
    most = where(fewest_given, maximum(most, fewest), most)
    if max_positions is not None:
        most = minimum(most, max_positions - used)
    return Plan(opening, most, fewest)


def under_ceiling(plan: Plan, arguments: Arguments, max_new_tokens: int) -> tuple[Plan, Array]:
    """The plan for a baked length limit that is the checkpoint's own, and the tokens to expect.

    Fine-tuning tools save the model's whole context as that limit. It is no request for so many
    tokens, so it is lowered to what the engine can do, and a call is expected to end early.
    """
    is_request = arguments.given("max_length") | arguments.given("max_new_tokens")

    def lowered_to(ceiling: int) -> Array:
        return where(is_request, plan.most, minimum(plan.most, maximum(plan.fewest, ceiling)))

    return plan._replace(most=lowered_to(max_new_tokens)), lowered_to(DEFAULT_NEW_TOKENS)


def _bound(arguments: Arguments, side: str, used: Array, otherwise: int) -> tuple[Array, Array]:
    """A limit in new tokens, and whether the caller gave it.

    The caller beats the baked default. At one level, new tokens beat total length.
    """
    new, total = f"{side}_new_tokens", f"{side}_length"
    only_total_baked = total in arguments.defaults and new not in arguments.defaults
    by_total = ~arguments.given(new) & (arguments.given(total) | only_total_baked)
    value = where(by_total, arguments.single(total, 0) - used, arguments.single(new, otherwise))
    return value, arguments.given(new) | arguments.given(total)


def _to_the_right(ids: Array) -> Array:
    """Turn each row until its padding is on the left."""
    width = ids.size(1)
    return take_along(ids, (arange(width) + (ids >= 0).sum(1)[:, None]) % width, axis=1)
