"""The answers that transformers gives.

Version 4.57 has a question-answering pipeline, which is called as it is. Version 5 has none, so
there the pipeline's rules are applied, in plain Python, to transformers' own tokens and logits.
Either answer is then widened to whole characters, since the pipeline can cut an emoji in two.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.oracle_loading import readable_positions, users_model, users_tokenizer
from onnxbake.builders.tasks.segments import ReferenceSegments
from onnxbake.builders.tokenizers.pipeline_version import gives_token_types
from onnxbake.calling.outputs import Answer

_NO_ANSWER = Answer("", 0.0, 0, 0)

_MAX_SEQ_LEN, _DOC_STRIDE, _MAX_ANSWER_LEN, _SPANS = 384, 128, 15, 12
"""The pipeline's own numbers. They are repeated here, so that a wrong one in a bake shows."""


class AnswerOracle:
    """Nothing here comes from the bake. A setting that is not given has the pipeline's default."""

    def __init__(self, checkpoint: Checkpoint, source_lang: str | None = None) -> None:
        model, self.caveats = users_model(checkpoint, "AutoModelForQuestionAnswering")
        import torch
        import transformers

        self._torch, self.tokenizer = torch, users_tokenizer(checkpoint, source_lang)
        self.model = model.requires_grad_(False)
        kind = getattr(transformers, "QuestionAnsweringPipeline", None)
        self.has_pipeline = kind is not None

        # The pipeline fails if the tokenizer gives more positions or token types than the model
        # has. A user then has to correct the tokenizer, as is done here.
        positions = readable_positions(model)
        self.tokenizer.model_max_length = min(self.tokenizer.model_max_length, positions)
        names = self.tokenizer.model_input_names
        has_types = "token_type_ids" in names if kind else gives_token_types(checkpoint)
        self._reads_types = has_types and getattr(self.model.config, "type_vocab_size", 0) > 1
        if not self._reads_types:
            self.tokenizer.model_input_names = [name for name in names if name != "token_type_ids"]
        self._pipeline: Any = kind and kind(self.model, self.tokenizer, device="cpu")

    def answer(self, question: str, context: str, **settings: int) -> Answer:
        """The pipeline refuses an empty text, so its rules stand in for it there too."""
        way = self.by_pipeline if self.has_pipeline and question and context else self.by_rules
        return way(question, context, **settings)

    def by_pipeline(self, question: str, context: str, **settings: int) -> Answer:
        if "max_answer_length" in settings:
            settings["max_answer_len"] = settings.pop("max_answer_length")
        found = self._pipeline(question=question, context=context, **settings)
        return _widened(Answer(**found), context) if found else _NO_ANSWER

    def by_rules(
        self,
        question: str,
        context: str,
        max_answer_length: int = _MAX_ANSWER_LEN,
        handle_impossible_answer: int = 0,
    ) -> Answer:
        """The best answer over all windows. Spans with the same text add up their scores."""
        by_text: dict[str, Answer] = {}
        no_answer = []
        for window in self._windows(question, context):
            starts, ends = self._probabilities(window)
            no_answer.append(starts[0] * ends[0])
            for score, start, end in _best_spans(window, starts, ends, max_answer_length):
                text = context[start:end]
                first = by_text.get(text.lower(), Answer(text, 0.0, start, end))
                by_text[text.lower()] = replace(first, score=first.score + score)
        none = replace(_NO_ANSWER, score=min(no_answer) * handle_impossible_answer)
        best = max([*by_text.values(), none], key=lambda answer: answer.score)
        return _widened(best, context)

    def _windows(self, question: str, context: str) -> list[Any]:
        length = min(self.tokenizer.model_max_length, _MAX_SEQ_LEN)
        stride = min(length // 2, _DOC_STRIDE)
        cutting = {"max_length": length, "stride": stride, "truncation": "only_second"}
        batch = self.tokenizer([question], [context], return_overflowing_tokens=True, **cutting)
        return list(batch.encodings)

    def _probabilities(self, window: Any) -> list[list[float]]:
        """For each token of the window, the probability that the answer starts there, and that it
        ends there.
        """
        tensor, cls = self._torch.tensor, self.tokenizer.cls_token_id
        inputs = {"input_ids": tensor([window.ids])}
        if self._reads_types:
            inputs["token_type_ids"] = tensor([window.type_ids])
        output, tokens = self.model(**inputs), zip(window.ids, window.sequence_ids, strict=True)
        masked = tensor([text != 1 and token != cls for token, text in tokens])
        both = output.start_logits[0], output.end_logits[0]
        return [logits.masked_fill(masked, -1e4).softmax(0).tolist() for logits in both]


def _widened(answer: Answer, context: str) -> Answer:
    start, end = ReferenceSegments(context).widen(answer.start, answer.end)
    return Answer(context[start:end], answer.score, start, end)


def _best_spans(
    window: Any, starts: list[float], ends: list[float], longest: int
) -> Iterator[tuple[float, int, int]]:
    """The likeliest spans of a window: each one's score, and its offsets widened to whole words."""
    positions = [position for position, text in enumerate(window.sequence_ids) if text == 1]
    spans = [
        (first, last) for n, first in enumerate(positions) for last in positions[n : n + longest]
    ]
    for first, last in sorted(spans, key=lambda at: -starts[at[0]] * ends[at[1]])[:_SPANS]:
        start, _ = window.word_to_chars(window.token_to_word(first), 1)
        _, end = window.word_to_chars(window.token_to_word(last), 1)
        yield starts[first] * ends[last], start, end
