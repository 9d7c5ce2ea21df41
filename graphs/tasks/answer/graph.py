"""The graph of question answering: windows of each context, the model, and the best span."""

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.functions import full, scatter, where
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.tasks.answer.choice import answer_text, choose_answers
from onnxbake.graphs.tasks.answer.pairs import pair_count, read_pairs
from onnxbake.graphs.tasks.answer.parameters import PARAMETERS
from onnxbake.graphs.tasks.answer.spans import SpanFinder
from onnxbake.graphs.text.io import text_input, text_output


def trace_answering(finder: SpanFinder) -> None:
    """Add the task's inputs, nodes and outputs."""
    reader = finder.reader
    io, vocab_size = reader.io, reader.runner.encoder.vocab_size
    with scope("inputs"):
        questions = text_input("question", io, "The questions.")
        contexts = text_input("context", io, "For each question, the text to answer from.")
        count = pair_count(questions, contexts)
        arguments = Arguments(PARAMETERS, reader.exposed, reader.defaults, vocab_size, count)

    with scope("tokens"):
        pairs = read_pairs(reader.tokenizer, questions, contexts, arguments.checked(count))
    windows = finder.windows(pairs)
    candidates, no_answer = finder.spans(pairs, windows, arguments.single("max_answer_length"))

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
