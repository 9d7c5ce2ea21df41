"""What `--with scores` adds: the probability of each of the `choices`, under the model.

With `score_choices`, each text gets a sequence for each choice. They share its prompt as samples
do, and follow a `Script`. So the search's own loop scores them, and no weight is held twice.
"""

from dataclasses import replace

from onnxbake.graphs import limits
from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import INT64, Array, op
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, full, maximum, pad, scalar, take_along, where
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.grammar.vocabulary import TokenBytes
from onnxbake.graphs.model import Model
from onnxbake.graphs.search.engine import SearchResult
from onnxbake.graphs.search.plan import Plan, within_context
from onnxbake.graphs.search.script import Script
from onnxbake.graphs.search.settings import Settings
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Tokenizer

_STILL_ALLOWED = (
    *("score_choices", "max_input_length", "apply_template", "eos_token_id"),
    *("forced_bos_token_id", "seed"),  # Wrappers always give a seed.
)
"""Any other parameter shapes a search, and so would have no effect."""


class ChoiceScores:
    """Turns the search of a call with `score_choices` into one that scores its `choices`."""

    @scope("choice_scores")
    def __init__(self, choices: Array, arguments: Arguments, texts: Array) -> None:
        """`texts` is the size of the batch."""
        self._is_active = is_active = arguments.single("score_choices", 0) == 1

        def checked() -> Array:
            count = choices.size(0)
            count = require(count, count > 0, "score_choices needs choices: give some")
            message = f"rows x choices must be at most {limits.ROWS} to score: split the batch"
            count = require(count, maximum(texts, 1) * count <= limits.ROWS, message)
            for name in (it for it in arguments.names if it not in _STILL_ALLOWED):
                message = f"{name} has no effect on the scores of choices: leave it out"
                count = require(count, ~arguments.given(name), message)
            is_distinct = utf8.are_distinct(after(choices, count))
            return require(choices, is_distinct, "choices has one twice: remove the second")

        self._choices = cond(is_active, checked, lambda: choices[:0])

    def settings(self, own: Settings) -> Settings:
        is_active = self._is_active
        return replace(
            own,
            sampling=own.sampling & ~is_active,
            num_beams=where(is_active, 1, own.num_beams),
            num_return_sequences=where(is_active, self._choices.size(0), own.num_return_sequences),
            stop_strings=own.stop_strings[: where(is_active, 0, own.stop_strings.size(0))],
        )

    @scope("choice_scores")
    def script(
        self, tokenizer: Tokenizer, token_bytes: TokenBytes, settings: Settings, model: Model
    ) -> Script:
        """Return each choice as the tokenizer spells it, between any forced BOS and an EOS."""
        choices, eos, bos = self._choices, settings.eos_token_ids, settings.forced_bos_token_id
        unscored = scalar(0) if model.decoder_only else (bos >= 0).astype(INT64)

        def tokens() -> Array:
            ids = tokenizer.encode(choices, "choices")
            ids = where(ids < model.vocab_size, ids, NO_TOKEN)
            spelled = utf8.interleaved(token_bytes.text(ids, None), choices).astype(INT64)
            message = (
                "choices must come back unchanged from this model's tokenizer to be scored: use no"
                " special token, unknown character or unusual spacing"
            )
            ids = require(ids, (spelled[0::2] == spelled[1::2]).all(), message)
            last = require(eos, eos.size() > 0, "score_choices needs an eos_token_id: give one")[0]
            ids = pad(pad(ids, unscored, 0, bos), 0, 1, last)
            return where(ids == NO_TOKEN, last, ids)

        return Script(
            self._is_active, cond(self._is_active, tokens, lambda: full([0, 0], 0)), unscored
        )

    @scope("choice_scores")
    def plan(self, own: Plan, script: Script, model: Model, in_reasoning: Array | None) -> Plan:
        """Return the plan with room for the `script`. `in_reasoning` is by text, if it can be."""
        length = script.tokens.size(1)
        if in_reasoning is not None:
            message = (
                "score_choices needs a model that answers at once, and this prompt opens its"
                " reasoning: bake with a --template-option that turns that off"
            )
            length = require(length, ~(self._is_active & in_reasoning.any()), message)
        limit = where(self._is_active, length, own.max_new_tokens)
        limit = within_context(own._replace(max_new_tokens=limit), model).max_new_tokens
        message = "a prompt must leave room for the longest of the choices: lower max_input_length"
        return own._replace(max_new_tokens=require(limit, (limit >= length).all(), message))

    @scope("choice_scores")
    def best(self, result: SearchResult) -> SearchResult:
        """Add the output `choice_scores`, and keep only the likeliest choice of each text."""
        tokens, scores = result
        doc = (
            "With score_choices, each choice's share of their probability. Else it has no columns."
        )
        shares = op.Softmax(scores)[:, : self._choices.size(0)]
        add_output("choice_scores", shares, ["batch", "choices"], doc)

        def likeliest() -> tuple[Array, Array]:
            best = scores.argmax(1)[:, None]
            places = best[:, :, None] + arange(tokens.size(2)) * 0
            return take_along(tokens, places, axis=1), take_along(scores, best, axis=1)

        return SearchResult(*cond(self._is_active, likeliest, lambda: (tokens, scores)))
