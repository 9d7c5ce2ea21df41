"""The graph of text generation: it tokenizes the prompts, searches, and decodes the results."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from onnxbake.graphs import limits
from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.functions import arange, full, maximum, pad, where
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Model
from onnxbake.graphs.parameters import Value
from onnxbake.graphs.search.engine import Engine, Search, SearchResult, ends_in_eos
from onnxbake.graphs.search.plan import make_plan, under_ceiling
from onnxbake.graphs.search.sampling import sampling_keys
from onnxbake.graphs.search.settings import FixedSettings, Settings, resolve_settings
from onnxbake.graphs.tasks.generate.inputs import Prompts
from onnxbake.graphs.tasks.generate.parameters import PARAMETERS
from onnxbake.graphs.tasks.generate.prompt import Prompter
from onnxbake.graphs.text.io import Io, text_output
from onnxbake.graphs.text.stop import StopStrings, StopVocabulary

_EOS, _LENGTH, _STOP = range(3)
"""The values of the output `finish_reason`."""


@dataclass(frozen=True)
class Generation:
    """The parts that a bundle for text generation is made of. `trace` builds its graph."""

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
        """Add the task's inputs, nodes and outputs. Parameters not in `exposed` are frozen."""
        with scope("inputs"):
            prompts = Prompts(self.prompter, io)
            vocab_size = self.model.vocab_size
            arguments = Arguments(PARAMETERS, exposed, self.defaults, vocab_size, prompts.count)
            may_have_beams = "num_beams" in exposed or self.defaults["num_beams"] != 1
            settings = resolve_settings(arguments, self.fixed, may_have_beams)
            sequence_count = arguments.checked(prompts.count * settings.sequences_per_text)
        bos_token_id = self.fixed.bos_token_id
        ids, truncated = prompts.input_ids(self.model, bos_token_id, arguments, sequence_count)
        (tokens, scores), stops = self._search(ids, arguments, settings, sequence_count)

        with scope("outputs"):
            axes = {"batch": ids.size(0), "n": settings.num_return_sequences}
            rows = tokens.reshape(ids.size(0) * settings.num_return_sequences, tokens.size(2))
            text = self.prompter.tokenizer.decode(rows)
            stopped = full([rows.size(0)], False)
            if stops is not None:
                text_of_row = arange(rows.size(0)) // settings.num_return_sequences
                text, stopped = stops.cut(text, rows, text_of_row)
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

    @scope("search")
    def _search(
        self, ids: Array, arguments: Arguments, settings: Settings, sequence_count: Array
    ) -> tuple[SearchResult, StopStrings | None]:
        """Run the model and the engine. Also returns the stop strings, to cut the text with."""
        model = self.model
        # An engine needs at least one text. So an empty batch gets a stand-in of one token, which
        # runs for one step and is dropped from the result.
        count = ids.size(0)
        missing = (count == 0).astype(INT64)
        ids = pad(pad(ids, 0, missing, 0), 0, missing, 0, axis=0)
        plan = make_plan(ids, arguments, self.fixed.decoder_start_token_id, model.max_positions)
        expected_tokens = plan.max_new_tokens
        max_steps = None
        if self.length_is_ceiling:
            plan, expected_tokens = under_ceiling(plan, arguments, self.engine.max_new_tokens)
            max_steps = limits.WORK // maximum(sequence_count, 1)
        engine_checks = self.engine.check(settings, plan.max_new_tokens.max())
        expected_tokens = after(expected_tokens, engine_checks)
        ids = after(ids, _require_within_work_limit(sequence_count, expected_tokens.max()))
        plan = plan._replace(max_new_tokens=where(count == 0, 1, plan.max_new_tokens))

        keys = sampling_keys(ids, settings)
        stops = None
        if self.stop_vocabulary:
            stops = StopStrings(self.stop_vocabulary, settings.stop_strings, plan.history)
        search = Search(model, ids, model.start(ids), settings, plan, keys, stops, max_steps)
        tokens, scores = (part[:count] for part in self.engine.run(search))
        longest = pad((tokens >= 0).sum(2).reshape(-1), 0, 1, 0).max()
        return SearchResult(tokens[:, :, :longest], scores), stops


def _require_within_work_limit(sequence_count: Array, new_tokens: Array) -> Array:
    work = sequence_count * maximum(new_tokens, limits.LEAST_LENGTH)
    return require(work, work <= limits.WORK, limits.TOO_MUCH_WORK)
