"""The graph of the task `token-classification`, which finds the entities in each text.

A text that is longer than the model's positions is read in overlapping windows, as the pipeline
does when it is given a `stride`. The outputs list the entities of all texts, each with its row.
"""

from collections.abc import Sequence
from functools import partial

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import full, minimum, nonzero, pad
from onnxbake.graphs.core.ragged import repeat
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import Head
from onnxbake.graphs.tasks.encode.entity_groups import (
    Labelled,
    entity_label,
    group_tokens,
    resolve_overlaps,
    widen_entities,
)
from onnxbake.graphs.tasks.encode.entity_words import Words
from onnxbake.graphs.tasks.encode.parameters import PARAMETERS, Aggregation
from onnxbake.graphs.tasks.encode.reader import (
    CallInputs,
    Reader,
    add_truncated,
    flattened,
    token_counts,
)
from onnxbake.graphs.tasks.encode.windows import Windowing, token_ranges
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import text_output
from onnxbake.graphs.tokenizer.segments import Segments, character_starts, word_starts

_NO_LIMIT = 2**30


def trace_entities(
    reader: Reader,
    head: Head,
    labels: Sequence[str],
    windowing: Windowing,
    aggregation: Aggregation,
) -> None:
    """Add the task's inputs, nodes and outputs. `head` gives each label's probability."""
    call = CallInputs(reader, PARAMETERS)
    with scope("windows"):
        limit = call.arguments.single("max_input_length", _NO_LIMIT)
        room = call.room(limit, reader.tokenizer.special_count)
        read = partial(_read_windows, reader, windowing, aggregation, room)
        none = [*[full([0], False)] * 2, *[full([0], 0)] * 8]
        truncated, is_start, codes, counts, ids, type_ids, lengths, *columns = call.read(read, none)
        message = (
            f"the texts must fit into {limits.WINDOWS} windows of {windowing.length} tokens in all:"
            " split the batch"
        )
        lengths = require(lengths, lengths.size() <= limits.WINDOWS, message)
    sequences = reader.sequences(ids, type_ids, lengths)
    if aggregation == "average":
        probabilities = reader.runner.scored(sequences, head, len(labels))
        token_labels, scores = probabilities.argmax(1), probabilities.max(1)
    else:
        token_labels, scores = reader.runner.labelled(sequences, head)

    with scope("entities"):
        row_of_window, window_of_token = repeat(counts)[0], repeat(lengths)[0]
        text_starts = nonzero(codes == utf8.ROW) + 1
        texts, starts, ends = columns
        base = text_starts[row_of_window[window_of_token]]
        tokens = Labelled(window_of_token, token_labels, scores, base + starts, base + ends)
        in_text, segments = nonzero(texts == 0), Segments(is_start)
        pieces = tokens.take(in_text)
        if aggregation == "first":
            pieces = Words(pieces, segments).by_first()
        elif aggregation == "max":
            pieces = Words(pieces, segments).by_max()
        elif aggregation == "average":
            pieces = Words(pieces, segments).by_average(probabilities[in_text])
        entities = group_tokens(pieces, labels)
        entities = resolve_overlaps(entities, counts[row_of_window] > 1, text_starts[row_of_window])
        # The edge of a window may have cut a word, and a token may end inside a character.
        entities = widen_entities(entities, segments)

    with scope("outputs"):
        rows = row_of_window[entities.windows]
        axes = {"entities": rows.size()}
        add_output("row", rows, [*axes], "The text that each entity is in. They come in order.")
        names = constant(utf8.as_rows(list(map(entity_label, labels))))
        text_output("label", reader.io, names[entities.labels], axes, "Its kind, such as PER.")
        text_output("entity", reader.io, _slices(codes, entities), axes, "Its slice of the text.")
        units = "tokens" if aggregation == "simple" else "words"
        add_output("scores", entities.scores, [*axes], f"The mean probability of its {units}.")
        for name, offsets in {"start": entities.starts, "end": entities.ends}.items():
            doc = f"Where it {name}s, in code points."
            add_output(name, offsets - text_starts[rows], [*axes], doc)
        add_truncated(truncated)


def _read_windows(
    reader: Reader,
    windowing: Windowing,
    aggregation: Aggregation,
    most_tokens: Array,
    texts: Array,
    _rows: slice,
) -> list[Array]:
    """Tokenize some texts, and cut them into windows.

    Returns which texts were truncated, where in their code points an entity may start, those code
    points, and how many windows each text has. Then come the `Sequences` of the windows, and each
    token's `texts`, `starts` and `ends`.
    """
    encoding = reader.tokenizer.encode_with_offsets(texts, "text")
    all_tokens = token_counts(encoding.ids)
    lengths = minimum(all_tokens, most_tokens)
    room = full([lengths.size()], windowing.length - reader.tokenizer.special_count)
    counts = windowing.counts(lengths, room)
    windows = windowing.windows(counts, lengths, room)
    starts = windows.rows * encoding.ids.size(1) + windows.starts
    tokens = reader.tokenizer.apply_template(token_ranges(encoding, starts, windows.lengths))
    more = tokens.texts, tokens.starts, tokens.ends
    codes = utf8.decode(texts, "text")[:-1]
    segment = character_starts if aggregation == "simple" else word_starts
    is_start = segment(codes, reader.tokenizer.unicode)
    return [all_tokens > most_tokens, is_start, codes, counts, *flattened(tokens, more)]


def _slices(codes: Array, entities: Labelled) -> Array:
    """Return the text of each entity as padded UTF-8."""
    lengths = entities.ends - entities.starts
    size = lengths.size() * pad(lengths, 0, 1, 0).max()
    message = "entities x the longest entity must be at most 16 million characters: split the batch"
    return utf8.slices(codes, entities.starts, require(lengths, size <= limits.PAIR_BYTES, message))
