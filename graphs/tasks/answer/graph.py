"""The graph of question answering: windows of each context, the model, and the best span."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import full, scatter, where
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.parameters import Value
from onnxbake.graphs.tasks.answer.choice import answer_text, choose_answers
from onnxbake.graphs.tasks.answer.pairs import pair_count, read_pairs
from onnxbake.graphs.tasks.answer.parameters import PARAMETERS
from onnxbake.graphs.tasks.answer.reader import Reader
from onnxbake.graphs.tasks.answer.windows import Windowing
from onnxbake.graphs.text.io import Io, text_input, text_output


def trace_answering(
    reader: Reader,
    windowing: Windowing,
    defaults: Mapping[str, Value],
    io: Io,
    exposed: Collection[str],
) -> None:
    """Add the task's inputs, nodes and outputs. Parameters that are not `exposed` are frozen."""
    vocab_size = reader.model.encoder.vocab_size
    with scope("inputs"):
        questions = text_input("question", io, "The questions.")
        contexts = text_input("context", io, "For each question, the text to answer from.")
        count = pair_count(questions, contexts)
        arguments = Arguments(PARAMETERS, exposed, defaults, vocab_size, count)

    with scope("windows"):
        pairs = read_pairs(reader.tokenizer, questions, contexts, arguments.checked(count))
        message = "a text has a token that the model has no embedding for: resize the embeddings"
        ids = require(pairs.tokens.ids, (pairs.tokens.ids < vocab_size).all(), message)
        pairs = replace(pairs, tokens=pairs.tokens._replace(ids=ids))
        windows = windowing(pairs)

    with scope("reader"):
        candidates, no_answer = reader(pairs, windows, arguments.single("max_answer_length"))

    with scope("outputs"):
        # As in the pipeline, a row's score for having no answer is the lowest of its windows'.
        no_answer = scatter(full([count], 1.0), windows.rows, no_answer, reduction="min")
        no_answer = where(arguments.single("handle_impossible_answer") == 1, no_answer, 0.0)
        answers = choose_answers(pairs, candidates, no_answer)
        doc = "A slice of the context, or the empty string for no answer."
        text_output("answer", io, answer_text(pairs, answers), {"batch": count}, doc)
        doc = "The answer's probability, summed over the places and windows that gave it."
        add_output("scores", answers.scores, ["batch"], doc)
        add_output("start", answers.starts, ["batch"], "Where it starts, in code points.")
        add_output("end", answers.ends, ["batch"], "Where it ends, in code points.")
