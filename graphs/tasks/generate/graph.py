"""The graph of text generation: prompt, search, and the text of what was found."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from onnxbake.graphs import limits
from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.functions import arange, concat, full, maximum, minimum, pad, where
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Model
from onnxbake.graphs.parameters import Value
from onnxbake.graphs.search.engine import Engine, Search, SearchResult, ends_in_eos
from onnxbake.graphs.search.plan import plan_for, under_ceiling
from onnxbake.graphs.search.sampling import sample_keys
from onnxbake.graphs.search.settings import FixedSettings, Settings, resolve
from onnxbake.graphs.tasks.generate.parameters import PARAMETERS
from onnxbake.graphs.tasks.generate.prompt import Prompter
from onnxbake.graphs.text.io import Io, Texts, row_count, text_input, text_output
from onnxbake.graphs.text.stop import StopStrings, StopVocabulary
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN

_EOS, _LENGTH, _STOP = range(3)
_NO_LIMIT = 2**30


@dataclass(frozen=True)
class Generation:
    model: Model
    prompter: Prompter
    engine: Engine
    defaults: Mapping[str, Value]
    fixed: FixedSettings
    length_is_ceiling: bool
    """Whether the baked length limit is the checkpoint's own, and above the usual default."""

    stop_vocabulary: StopVocabulary | None
    """None if `stop` is neither exposed nor baked."""

    def trace(self, io: Io, exposed: Collection[str]) -> None:
        with scope("inputs"):
            texts, vocab_size = text_input("text", io, "The prompts."), self.model.vocab_size
            arguments = Arguments(PARAMETERS, exposed, self.defaults, vocab_size, texts.count)
            may_have_beams = "num_beams" in exposed or self.defaults["num_beams"] != 1
            settings = resolve(arguments, self.fixed, may_have_beams)
            sequences = arguments.checked(row_count(texts, "text") * settings.lanes)
        ids, truncated = self._prompts(texts, arguments, sequences)
        (tokens, scores), stops = self._search(ids, arguments, settings, sequences)

        with scope("outputs"):
            axes = {"batch": ids.size(0), "n": settings.returns}
            rows = tokens.reshape(ids.size(0) * settings.returns, tokens.size(2))
            text, stopped = self.prompter.tokenizer.decode(rows), full([rows.size(0)], False)
            if stops is not None:
                text, stopped = stops.cut(text, rows, arange(rows.size(0)) // settings.returns)
            reason = where(stopped, _STOP, where(ends_in_eos(rows, settings), _EOS, _LENGTH))
            text_output("output", io, text, axes, "The generated text.")
            doc = "Its tokens, with EOS, padded with -1."
            add_output("output_ids", tokens, [*axes, "length"], doc)
            add_output("scores", scores, [*axes], "Each result's beam score, or 0 without beams.")
            doc = "Why it ended: 0 at EOS, 1 at the length limit, 2 at a stop string."
            add_output("finish_reason", reason.reshape(*axes.values()), [*axes], doc)
            doc = "What the model read, padded with -1."
            add_output("input_ids", ids, ["batch", "length"], doc)
            add_output("truncated", truncated, ["batch"], "Whether the input was cut.")

    @scope("prompt")
    def _prompts(self, texts: Texts, arguments: Arguments, checked: Array) -> tuple[Array, Array]:
        """The ids that the model reads, and which rows were cut."""
        model = self.model
        room = (model.max_positions or _NO_LIMIT) - model.decoder_only
        may_cut = arguments.given("max_input_length") | ("max_input_length" in self.defaults)
        limit = where(may_cut, minimum(arguments.single("max_input_length", 1), room), _NO_LIMIT)
        templated = arguments.single("apply_template") == 1
        ids, truncated = self.prompter(texts, templated, after(limit, checked))
        message = (
            f"a prompt must leave room to generate, so at most {room} tokens: give"
            " max_input_length to cut it"
        )
        ids = require(ids, ids.size(1) <= room, message)

        if (bos := self.fixed.bos_token_id) is not None:
            first = pad(ids, 0, minimum(ids.size(0), 1), NO_TOKEN)[:, :1]
            ids = concat([where(first == NO_TOKEN, bos, first), ids[:, 1:]], axis=1)
        message = "a text must have at least one token, as this model has no BOS to start from"
        ids = require(ids, (ids != NO_TOKEN).any(1).all(), message)
        message = "a text has a token that the model has no embedding for: resize the embeddings"
        return require(ids, (ids < model.input_vocab_size).all(), message), truncated

    @scope("search")
    def _search(
        self, ids: Array, arguments: Arguments, settings: Settings, sequences: Array
    ) -> tuple[SearchResult, StopStrings | None]:
        # An engine needs a text. An empty batch gets one of one token, and one step.
        count, model = ids.size(0), self.model
        missing = (count == 0).astype(INT64)
        ids = pad(pad(ids, 0, missing, 0), 0, missing, 0, axis=0)
        plan = plan_for(ids, arguments, self.fixed.decoder_start_token_id, model.max_positions)
        expected, max_steps = plan.most, None
        if self.length_is_ceiling:
            plan, expected = under_ceiling(plan, arguments, self.engine.max_new_tokens)
            max_steps = limits.WORK // maximum(sequences, 1)
        expected = after(expected, self.engine.check(settings, plan.most.max()))
        ids = after(ids, _within_work(sequences, expected.max()))
        plan = plan._replace(most=where(count == 0, 1, plan.most))

        vocabulary, keys = self.stop_vocabulary, sample_keys(ids, settings)
        stops = StopStrings(vocabulary, settings.stops, plan.opening) if vocabulary else None
        search = Search(model, ids, model.prefill(ids), settings, plan, keys, stops, max_steps)
        tokens, scores = (part[:count] for part in self.engine.run(search))
        longest = pad((tokens >= 0).sum(2).reshape(-1), 0, 1, 0).max()
        return SearchResult(tokens[:, :, :longest], scores), stops


def _within_work(sequences: Array, new_tokens: Array) -> Array:
    work = sequences * maximum(new_tokens, limits.LEAST_LENGTH)
    return require(work, work <= limits.WORK, limits.TOO_MUCH_WORK)
