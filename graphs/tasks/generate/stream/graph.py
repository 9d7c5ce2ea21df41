"""The graph of a bundle that streams. It is that of `../graph.py`, with a state around the search.

What a call does depends on what it is given:

- A text and no state: it reads the prompt, and searches until it pauses or ends.
- A state and no text: it resumes the paused search, and returns only what is new.
- A text and a state: as with no state, but it does not read again the tokens that the old prompt
  began with too.

The keys and values of generated tokens are not reused for a new prompt. A step sums its attention
in another order than the reading of a prompt does, so the result would not be that of a fresh call.
"""

import secrets
from collections.abc import Collection
from functools import partial
from typing import Any

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import maximum, minimum, scalar, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Model, ReusesPrompts
from onnxbake.graphs.search.engine import Pause, PausingEngine, Search
from onnxbake.graphs.state import State
from onnxbake.graphs.tasks.generate.graph import Completions, Generation, GenerationCall
from onnxbake.graphs.tasks.generate.inputs import only_tokenizes
from onnxbake.graphs.tasks.generate.parameters import CHUNK_TOKENS
from onnxbake.graphs.tasks.generate.stream.checksums import Summary
from onnxbake.graphs.tasks.generate.stream.saved_state import SavedState
from onnxbake.graphs.text.io import Io

_NEVER = 2**30
_COPIED_TOGETHER = 12


def trace_stream(generation: Generation, io: Io, exposed: Collection[str]) -> None:
    """Add the inputs, nodes and outputs of a bundle that streams. The engine must be able to pause.

    Each bake draws an id, by which the bundle recognizes its own states.
    """
    model, engine, bundle_id = generation.model, generation.engine, secrets.randbits(32)
    assert isinstance(engine, PausingEngine)
    call = GenerationCall(generation, io, exposed, [CHUNK_TOKENS])
    saved = SavedState.from_inputs(model, bundle_id)
    resumes = _resumes(call, saved)

    ids, truncated = cond(resumes, lambda: (saved.input_ids, saved.truncated[None]), call.input_ids)
    search = call.search(
        ids, partial(_start, model, saved, resumes, only_tokenizes(call.arguments))
    )
    generated = saved.generated[: where(resumes, saved.generated.size(), 0)]
    grammar_state, grammar_checksum = _grammar_state(search, saved, resumes)
    with scope("search"):
        pause_at = _pause_at(call, search, generated)
        drafting = saved.pause.drafting[: where(resumes, saved.pause.drafting.size(), 0)]
        progress = engine.resume(search, generated, Pause(grammar_state, drafting), pause_at)
    whole = call.completions(search, progress.result, ids.size(0), progress.paused)

    with scope("piece"):
        sent_bytes = where(resumes, saved.sent_bytes, 0)
        piece, whole_bytes = _without_sent(whole, sent_bytes)
        piece = piece._replace(tokens=whole.tokens[:, :, generated.size() :])
    call.add_outputs(piece, ids, truncated)
    with scope("state"):  # A search never changes the prompt part of a state.
        summary = cond(
            resumes, lambda: saved.prompt_summary, lambda: Summary.of(progress.state.prompt)
        )
    SavedState(
        input_ids=search.input_ids,
        generated=progress.result.tokens[0, 0],
        paused=progress.paused,
        truncated=truncated.any(),
        sent_bytes=maximum(sent_bytes, whole_bytes),
        grammar_checksum=grammar_checksum,
        pause=progress.pause,
        model_state=progress.state,
        prompt_summary=Summary(*summary),
    ).to_outputs(bundle_id)


def _without_sent(whole: Completions, sent_bytes: Array) -> tuple[Completions, Array]:
    """Drop the bytes that earlier pieces have held. Also returns how many there are in all.

    The reasoning is complete before the text begins, so one count serves both.
    """
    if whole.reasoning is None:
        return whole._replace(text=whole.text[:, sent_bytes:]), whole.text.size(1)
    before_text = whole.reasoning.size(1)
    text = whole.text[:, maximum(sent_bytes - before_text, 0) :]
    piece = whole._replace(text=text, reasoning=whole.reasoning[:, sent_bytes:])
    return piece, before_text + whole.text.size(1)


@scope("stream")
def _resumes(call: GenerationCall, saved: SavedState) -> Array:
    """Return whether the call resumes a paused search, behind checks that it may."""
    count, settings = call.prompts.count, call.settings
    has_chunks = call.arguments.given("chunk_tokens")
    resumes = saved.exists & (count == 0)
    rules = {
        "chunk_tokens and state take one text at a time: split the batch": (
            (count <= 1) | ~(has_chunks | saved.exists)
        ),
        "chunk_tokens cannot pause several samples: set num_return_sequences to 1": (
            ~has_chunks | (settings.num_return_sequences <= settings.num_beams)
        ),
        "state is that of a search which has ended: give a new text": ~resumes | saved.paused,
        "a paused search has one sequence: repeat its num_beams and num_return_sequences": (
            ~resumes | (settings.sequences_per_text == 1)
        ),
    }
    checked = resumes
    for message, holds in rules.items():
        checked = require(checked, holds, message)
    return checked


def _start(
    model: Model, saved: SavedState, resumes: Array, is_idle: Array, ids: Array
) -> State[Any]:
    """Return the state to search from: the saved one if the call `resumes`, or that of `ids`.

    If the search `is_idle`, it takes no step, and any state will do.
    """
    old = saved.model_state
    if not isinstance(model, ReusesPrompts):
        return old.unflatten(cond(resumes, old.flatten, lambda: model.start(ids).flatten()))
    # Such a model has a loop, whose weights ONNX Runtime would not prepack inside an `If`. So it
    # runs in any case, and is given no tokens when it is not needed.
    unread = ids[:, : where(resumes | is_idle, 0, ids.size(1))]
    new = model.start_after(unread, old, _shared_length(unread, saved))
    return old.unflatten(_either(resumes, old.flatten(), new.flatten()))


def _either(condition: Array, first: list[Array], second: list[Array]) -> list[Array]:
    """Return `first` if the `condition` holds, and otherwise `second`.

    An `If` copies its results. With one for every few arrays, those that have been copied are freed
    before the next are, so a long prompt's keys are not all in memory twice.
    """
    chosen: list[Array] = []
    for start in range(0, len(first), _COPIED_TOGETHER):
        group = slice(start, start + _COPIED_TOGETHER)
        chosen += cond(condition, first[group].copy, second[group].copy)
    return chosen


@scope("stream")
def _shared_length(ids: Array, saved: SavedState) -> Array:
    """Return how many tokens `ids` and the saved prompt both start with. A batch shares none."""
    new, old = ids.reshape(-1), saved.input_ids.reshape(-1)
    length = where(saved.input_ids.size(0) == 1, minimum(new.size(), old.size()), 0)
    return ((new[:length] != old[:length]).cumsum() == 0).sum()


@scope("stream")
def _grammar_state(search: Search, saved: SavedState, resumes: Array) -> tuple[Array, Array]:
    """Return the state of the grammar to resume from, and a checksum of that grammar."""
    if (constraint := search.constraint) is None:
        return search.first_grammar_state, scalar(0)
    checksum = cond(constraint.is_active, constraint.automaton.checksum, lambda: scalar(-1))
    state = where(resumes, saved.pause.grammar_state, search.first_grammar_state)
    message = (
        "a paused search keeps its choices or grammar, and any tools: repeat those of the call that"
        " began it"
    )
    return require(state, ~resumes | (checksum == saved.grammar_checksum), message), checksum


@scope("stream")
def _pause_at(call: GenerationCall, search: Search, generated: Array) -> Array:
    """Return the number of generated tokens at which to pause. Beams never do."""
    chunk_tokens = call.arguments.single("chunk_tokens", _NEVER)
    pause_at = where(call.settings.num_beams > 1, _NEVER, generated.size() + chunk_tokens)
    message = (
        "max_new_tokens and max_length count all the pieces of an answer: repeat the parameters of"
        " the call that began it"
    )
    return require(
        pause_at, (generated.size() < maximum(search.plan.max_new_tokens, 1)).all(), message
    )
