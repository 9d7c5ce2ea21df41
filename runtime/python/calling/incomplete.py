"""Tells a constrained answer or a call of a tool that was cut short from a whole one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnxbake import tensors
from onnxbake.calling.outputs import CUT_CALLS, Response, Result
from onnxbake.errors import IncompleteAnswerError
from onnxbake.grammar.feeds import CONSTRAINTS, lifts_the_grammar


def is_constrained(metadata: Mapping[str, Any], parameters: Mapping[str, Any]) -> bool:
    """Returns whether a call with these parameters holds its answer to choices or a grammar."""
    if all(parameters.get(name) is None for name in CONSTRAINTS):
        return bool(metadata.get("has_default_grammar"))
    return not lifts_the_grammar(parameters.get("grammar"))


def raise_if_incomplete(
    metadata: Mapping[str, Any], parameters: Mapping[str, Any], rows: Sequence[Sequence[Result]]
) -> None:
    """Raises if a limit or a stop string has ended a constrained result, or a call of a tool."""
    cut = (*CUT_CALLS, "length", "stop") if is_constrained(metadata, parameters) else CUT_CALLS
    for row, results in enumerate(rows):
        for result in results:
            if result.finish_reason in cut:
                which = f"the answer to the text at {row}" if len(rows) > 1 else "the answer"
                message = incomplete_message(metadata, parameters, result, which)
                raise IncompleteAnswerError(message, result.output, [list(it) for it in rows])


def answer_check(
    metadata: Mapping[str, Any],
    parameters: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
) -> Callable[[Result], None]:
    """Returns `raise_if_incomplete` for the one answer of a stream or of a conversation's turn.

    `defaults` are the conversation's. A constraint among `parameters` replaces any among those.
    """
    given = {name: value for name, value in parameters.items() if value is not None}
    replaced = () if given.keys().isdisjoint(CONSTRAINTS) else CONSTRAINTS
    kept = {name: value for name, value in (defaults or {}).items() if name not in replaced}
    return lambda result: raise_if_incomplete(metadata, kept | given, [[result]])


def incomplete_message(
    metadata: Mapping[str, Any],
    parameters: Mapping[str, Any],
    result: Result,
    which: str = "the answer",
) -> str:
    """Returns the cause and the cure for a result that was cut short."""
    reason = result.finish_reason
    # Whatever a model writes after its reasoning is in the output, or else is a call.
    was_reasoning = "reasoning" in metadata and not result.output and reason not in CUT_CALLS
    where = " while the model was still reasoning" * was_reasoning
    where += " before a call of a tool was whole" * (reason in CUT_CALLS)
    if reason.startswith("stop"):
        given = parameters.get("stop")
        stops = tensors.as_list(metadata["defaults"]["stop"] if given is None else given)
        cause = f"the stop string {' or '.join(map(repr, stops))} ended it{where}"
        return f"{which} is incomplete, as {cause}: give no stop string that the answer may hold"
    count = len(result.output_ids)
    cause = f"it reached the limit of {count} token{'s' * (count != 1)}{where}"
    cure = end_of_model_cure(metadata, result) or "give a higher max_new_tokens"
    if was_reasoning or (reason in CUT_CALLS and Response.of(result).reasoning):
        cure += ", or bake with the --template-option that turns reasoning off"
    else:
        cure += ", or bound a schema with maxLength and maxItems"
    return f"{which} is incomplete, as {cause}: {cure}"


def end_of_model_cure(metadata: Mapping[str, Any], result: Result) -> str | None:
    """Returns the cure for an answer that ends at the model's last position, or LongRoPE's switch.

    No `max_new_tokens` takes an answer past those.
    """
    limits, length = metadata["limits"], len(result.input_ids) + len(result.output_ids)
    if length == limits["positions"] or length - 1 == limits.get("short_context"):
        return f"shorten the text, which with its answer ends at {length} tokens"
    return None
