"""The graph of the task `zero-shot-classification`, which labels texts with the caller's labels.

Each label is put into a template to make a *hypothesis*, such as "This example is sport.". A model
of natural language inference then says how surely each text entails each hypothesis.
"""

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT64, UINT8, Array, op
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.functions import concat, following, pad, table, where
from onnxbake.graphs.core.ragged import compact
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import Pooler
from onnxbake.graphs.tasks.encode.parameters import ZERO_SHOT_PARAMETERS
from onnxbake.graphs.tasks.encode.reader import CallInputs, Reader
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import Io, text_input, text_output

_NO_ROOM = (
    "labels must leave room for the text: shorten the longest one or hypothesis_template, or raise"
    " max_input_length"
)


def trace_zero_shot(reader: Reader, pooler: Pooler, entailment: int) -> None:
    """Add the task's inputs, nodes and outputs. `entailment` is among the logits of `pooler`."""
    inputs = CallInputs(reader, ZERO_SHOT_PARAMETERS)
    labels = _add_labels(reader.io, inputs.count)
    hypotheses = _hypotheses(inputs.arguments.strings("hypothesis_template"), labels)
    logits = reader.runner.pooled(inputs.paired_with_each(hypotheses, _NO_ROOM), pooler)
    with scope("outputs"):
        shape = inputs.count, labels.size(0)
        # As in the pipeline, entailment competes with the first class, or else with the last.
        rivals = table([-1 if entailment == 0 else 0, entailment])
        each_alone = op.Softmax(logits[:, rivals])[:, 1].reshape(*shape)
        among_labels = op.Softmax(logits[:, entailment].reshape(*shape))
        is_each_alone = (inputs.arguments.single("multi_label") == 1) | (labels.size(0) == 1)
        scores = where(is_each_alone, each_alone, among_labels)
        best = labels[scores.argmax(1)]
        text_output(
            "label", reader.io, best, {"batch": inputs.count}, "The label that scores best."
        )
        add_output(
            "scores", scores, ["batch", "labels"], "The score of each label, in their order."
        )


@scope("labels")
def _add_labels(io: Io, texts: Array) -> Array:
    """Add the input `labels` for this many `texts`, and return it as checked, padded UTF-8."""
    given = text_input("labels", io, "The labels to choose from, for all the texts.", limits.LABELS)
    count = require(given.count, given.count > 0, "labels must have at least one text: give some")
    fits = (count <= limits.LABELS) & (count * given.width <= limits.TEXT_BYTES)
    message = f"labels must be at most {limits.LABELS}, and their count x the longest at most 1 MiB"
    count = require(count, fits, message)
    message = f"rows x labels must be at most {limits.LABEL_PAIRS}: split the batch"
    count = require(count, texts * count <= limits.LABEL_PAIRS, message)

    labels = given.read(slice(0, count))
    labels = after(labels, utf8.decode(labels, "labels"))
    labels = require(labels, utf8.has_text(labels).all(), "labels has an empty one: remove it")
    # Equal labels would share their probability, and so could lose to a worse one.
    return require(labels, utf8.are_distinct(labels), "labels has one twice: remove the second")


@scope("hypotheses")
def _hypotheses(template: Array, labels: Array) -> Array:
    """Put each of the `labels` in the place of the `{}` in `template`, which has one row or none.

    The pipeline uses Python's `str.format`, in which any other brace means something else.
    """
    data = pad(template.astype(INT64).reshape(-1), 0, 1, utf8.PADDING)
    opens, closes = data == ord("{"), data == ord("}")
    is_place = opens & following(closes, False)
    message = "hypothesis_template must have {} once, where the label goes, and no other brace"
    is_sound = is_place.any() & ((opens | closes).sum() == 2)
    place = require(is_place.astype(INT64).argmax(0), is_sound, message)
    before, rest = (x[None].expand(labels.size(0), 1) for x in (data[:place], data[place + 2 :]))
    joined = concat([before, labels.astype(INT64), rest], axis=1)
    return compact(joined, joined != utf8.PADDING, utf8.PADDING).astype(UINT8)
