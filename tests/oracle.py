"""transformers, called as its users call it, and sharing no code with onnxbake."""

import pytest
import torch
import transformers


class Oracle:
    def __init__(self, model):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(model, dtype=torch.float32)

    def generate(self, text, **parameters):
        """For one text alone: the ids, the text and the score of each result."""
        inputs = self.tokenizer(text, return_tensors="pt", truncation=True)
        found = self.model.generate(
            **inputs, return_dict_in_generate=True, output_scores=True, **parameters
        )
        eos = parameters.get("eos_token_id", [self.model.generation_config.eos_token_id]) or []
        rows = [row[1:] for row in found.sequences.tolist()]
        rows = [row[: next((n + 1 for n, t in enumerate(row) if t in eos), None)] for row in rows]
        scores = found.get("sequences_scores", torch.zeros(len(rows))).tolist()
        return [(row, self.decode(row), score) for row, score in zip(rows, scores, strict=True)]

    def decode(self, ids):
        return self.tokenizer.decode(ids, skip_special_tokens=True)

    def expected(self, texts, **parameters):
        """What `outcomes` must equal."""
        return [
            [(ids, output, pytest.approx(score, rel=2e-4, abs=1e-5)) for ids, output, score in row]
            for row in (self.generate(text, **parameters) for text in texts)
        ]


def outcomes(rows):
    return [[(result.output_ids, result.output, result.score) for result in row] for row in rows]
