"""The answers that transformers gives: by its pipeline, or by that pipeline's rules."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.builders.weights import Weights
from onnxbake.bundle import Answer
from onnxbake.errors import OnnxbakeError
from onnxbake.graphs.answer.reader import CANDIDATES

_NO_ANSWER = Answer("", 0.0, 0, 0)


class AnswerReference:
    def __init__(self, checkpoint: Checkpoint, window: int, overlap: int) -> None:
        try:
            import torch
        except ImportError:
            raise OnnxbakeError('this needs torch: run `pip install "torch>=2.6"`') from None
        import transformers

        Weights(checkpoint)  # Fetches them, and names a missing file.
        self._torch, self._window, self._overlap = torch, window, overlap
        self.tokenizer = SourceTokenizer.load(checkpoint).reference
        self.model = transformers.AutoModelForQuestionAnswering.from_pretrained(
            checkpoint.folder, dtype=torch.float32, trust_remote_code=False
        ).requires_grad_(False)
        kind = getattr(transformers, "QuestionAnsweringPipeline", None)
        self._pipeline: Any = kind and kind(self.model, self.tokenizer, device="cpu")
        self.has_pipeline = kind is not None

    def answer(self, question: str, context: str, **settings: int) -> Answer:
        """The pipeline refuses an empty text, so its rules stand in for it there too."""
        way = self.by_pipeline if self.has_pipeline and question and context else self.by_rules
        return way(question, context, **settings)

    def by_pipeline(
        self, question: str, context: str, max_answer_length: int, handle_impossible_answer: int
    ) -> Answer:
        found = self._pipeline(
            question=question,
            context=context,
            max_answer_len=max_answer_length,
            handle_impossible_answer=bool(handle_impossible_answer),
            max_seq_len=self._window,
            doc_stride=self._overlap,
        )
        return Answer(**found) if found else _NO_ANSWER

    def by_rules(
        self, question: str, context: str, max_answer_length: int, handle_impossible_answer: int
    ) -> Answer:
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
        return max([*by_text.values(), none], key=lambda answer: answer.score)

    def _windows(self, question: str, context: str) -> list[Any]:
        cutting = {"max_length": self._window, "stride": self._overlap, "truncation": "only_second"}
        batch = self.tokenizer([question], [context], return_overflowing_tokens=True, **cutting)
        return list(batch.encodings)

    def _probabilities(self, window: Any) -> list[list[float]]:
        tensor, cls = self._torch.tensor, self.tokenizer.cls_token_id
        inputs = {"input_ids": tensor([window.ids])}
        if "token_type_ids" in self.tokenizer.model_input_names:
            inputs["token_type_ids"] = tensor([window.type_ids])
        output, tokens = self.model(**inputs), zip(window.ids, window.sequence_ids, strict=True)
        masked = tensor([text != 1 and token != cls for token, text in tokens])
        both = output.start_logits[0], output.end_logits[0]
        return [logits.masked_fill(masked, -1e4).softmax(0).tolist() for logits in both]


def _best_spans(
    window: Any, starts: list[float], ends: list[float], longest: int
) -> Iterator[tuple[float, int, int]]:
    """Each one's score, and its offsets once it is widened to whole words."""
    places = [place for place, text in enumerate(window.sequence_ids) if text == 1]
    spans = [(first, last) for n, first in enumerate(places) for last in places[n : n + longest]]
    for first, last in sorted(spans, key=lambda at: -starts[at[0]] * ends[at[1]])[:CANDIDATES]:
        start, _ = window.word_to_chars(window.token_to_word(first), 1)
        _, end = window.word_to_chars(window.token_to_word(last), 1)
        yield starts[first] * ends[last], start, end
