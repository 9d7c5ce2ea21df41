"""Building a bundle that generates text, from a checkpoint's model, tokenizer and settings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.chat import chat_metadata, read_chat
from onnxbake.builders.tasks.generate.defaults import Defaults, read_defaults
from onnxbake.builders.tasks.generate.grammar import default_grammar, grammar_feature
from onnxbake.builders.tasks.generate.model import load_model
from onnxbake.builders.tasks.generate.prompting import prompter_for
from onnxbake.builders.tasks.generate.speculation import load_speculation, refuse_conflicts
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tokenizers.baked import baked_tokenizer
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.builders.tokenizers.stop_vocabulary import stop_vocabulary
from onnxbake.errors import BakeError, warn
from onnxbake.graphs import limits
from onnxbake.graphs.model import Model
from onnxbake.graphs.parameters import DEFAULT_NEW_TOKENS
from onnxbake.graphs.search.contrib.engine import ContribEngine
from onnxbake.graphs.search.engine import Engine
from onnxbake.graphs.search.loop.engine import LoopEngine
from onnxbake.graphs.tasks.generate.graph import Generation, trace
from onnxbake.graphs.tasks.generate.stream.graph import trace_stream


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    exposed = task.exposed(options)
    streams = "stream" in options.feature_names
    if streams and options.search == "contrib":
        raise BakeError("--search contrib cannot pause, which --with stream needs: drop --search")
    takes_grammar, default = "grammar" in options.feature_names, default_grammar(options)
    if takes_grammar and options.search == "contrib":
        raise BakeError("--search contrib cannot carry the state of --with grammar: drop --search")
    refuse_conflicts(options)
    loaded = load_model(checkpoint, options, task)
    model, input_limit = loaded.model, options.input_limit or loaded.input_limit
    if model.max_positions and (options.input_limit or 0) > model.max_positions:
        cause = f"the model has only {model.max_positions} positions"
        warn(f"{cause}, which --input-limit cannot raise")
    source = SourceTokenizer.load(checkpoint, options.source_lang)
    defaults = read_defaults(source, options, model, input_limit)
    chat = read_chat(source, options)
    options.report("Compiling and checking the tokenizer")
    tokenizer = baked_tokenizer(source, options, decodes=True)
    prompter = prompter_for(source, tokenizer, defaults.prefix, chat, options, input_limit)

    options.report("Building the graph")
    search = options.search or _default_search(model, defaults, options, exposed)
    speculation, speculation_metadata = load_speculation(loaded, source, options, search)
    engine: Engine = LoopEngine(speculation) if search == "loop" else ContribEngine()
    may_stop = "stop" in exposed or defaults.parameters["stop"]
    grammar, grammar_metadata = None, dict[str, Any]()
    if takes_grammar:
        has_own_limit = any(map(defaults.chosen.get, ("max_length", "max_new_tokens")))
        grammar, grammar_metadata = grammar_feature(
            source, prompter.template, options, model.vocab_size, default, has_own_limit
        )
    generation = Generation(
        model,
        prompter,
        engine,
        defaults.parameters,
        defaults.fixed,
        defaults.length_is_ceiling,
        stop_vocabulary(source) if may_stop else None,
        grammar,
    )
    (trace_stream if streams else trace)(generation, options.text_io, exposed)
    return {
        "engine": search,
        **loaded.metadata,
        **speculation_metadata,
        **grammar_metadata,
        "prefix": defaults.prefix,
        "chat": chat and chat_metadata(chat, options),
        "target_lang": options.target_lang,
        "defaults": {**defaults.parameters, **asdict(defaults.fixed)},
        "options": {
            "preset": options.preset,
            "chat": options.chat,
            "set": defaults.chosen,
            "template_options": dict(options.template_options or {}),
        },
        "limits": {
            "new_tokens": engine.max_new_tokens,
            **({"expected_new_tokens": DEFAULT_NEW_TOKENS} if defaults.length_is_ceiling else {}),
            "seeds": limits.ROWS,
            **({"counted_tokens": limits.COUNTED_TOKENS} if "max_new_tokens" in exposed else {}),
            **({"messages": limits.MESSAGES} if prompter.takes_role else {}),
            **({"grammar_version": limits.GRAMMAR_VERSION} if takes_grammar else {}),
            "positions": model.max_positions,
            **({"short_context": model.short_context} if model.short_context else {}),
            "input_tokens": input_limit,
            "rows_input_tokens": max(limits.BATCH_TOKENS, input_limit),
            "rows_input_tokens_squared": input_limit**2,
            "rows_beams_tokens": limits.WORK,
        },
    }


def _default_search(
    model: Model, defaults: Defaults, options: Options, exposed: Sequence[str]
) -> str:
    """`contrib`, unless it would refuse the model, or a beam search that a caller can ask for."""
    if options.portable or options.feature_names or options.draft:
        return "loop"
    if model.is_recurrent:
        options.report("Choosing --search loop, since contrib cannot carry a recurrent state")
        return "loop"
    parameters: Mapping[str, Any] = defaults.parameters
    may_have_beams = "num_beams" in exposed or parameters["num_beams"] != 1
    obstacles = {
        "several EOS ids": len(parameters["eos_token_id"]) > 1,
        "early_stopping=never": defaults.fixed.early_stopping == "never",
        "a negative length_penalty": parameters["length_penalty"] < 0,
    }
    for obstacle, is_present in obstacles.items():
        if is_present and may_have_beams:
            options.report(
                f"Choosing --search loop, since contrib has no beam search with {obstacle}"
            )
            return "loop"
    return "contrib"
