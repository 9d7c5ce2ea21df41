"""The reference for the tests: transformers, called as its users call it.

This module shares no code with onnxbake, so that a mistake there cannot be repeated here.
"""

import json

import pytest
import torch
import transformers


class Oracle:
    def __init__(self, model, **tokenizer_options):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model, **tokenizer_options)
        config = transformers.AutoConfig.from_pretrained(model)
        self.decoder_only = not config.is_encoder_decoder
        kind = "AutoModelForCausalLM" if self.decoder_only else "AutoModelForSeq2SeqLM"
        kind = "AutoModelForImageTextToText" if hasattr(config, "vision_config") else kind
        # SDPA, which some versions choose by default, leaves out Gemma 2's soft cap.
        options = {"attn_implementation": "eager"} if config.model_type == "gemma2" else {}
        self.model = getattr(transformers, kind).from_pretrained(
            model, dtype=torch.float32, **options
        )
        self._known = {}

    def input_ids(self, text):
        if self.tokenizer.chat_template:
            return self.chat_ids(text)
        limit = getattr(self.model.config, "max_position_embeddings", None)
        limit = limit and min(limit, self.tokenizer.model_max_length)
        ids = self.tokenizer(text, truncation=True, max_length=limit).input_ids
        return ids or [self.model.config.bos_token_id]

    def chat_ids(self, text, system=None):
        chat = [{"role": "system", "content": system}] if system else []
        chat.append({"role": "user", "content": text})
        options = {"add_generation_prompt": True, "return_dict": False}
        return self.tokenizer.apply_chat_template(chat, **options)

    def generate(self, text, **parameters):
        """Returns the ids, the text and the score of each result, for one text run alone."""
        key = json.dumps([text, parameters], sort_keys=True)  # Both engines' tests ask for it.
        if key not in self._known:
            self._known[key] = self._generate(self.input_ids(text), parameters)
        return self._known[key]

    def _generate(self, ids, parameters):
        eos = parameters.get("eos_token_id", self.model.generation_config.eos_token_id)
        eos = [eos] if isinstance(eos, int) else eos
        found = self.model.generate(
            torch.tensor([ids]),
            attention_mask=torch.ones(1, len(ids)),
            return_dict_in_generate=True,
            output_scores=True,
            **{"pad_token_id": eos[0]} | parameters,
        )
        rows = found.sequences[:, len(ids) if self.decoder_only else 1 :].tolist()
        rows = [row[: next((n + 1 for n, t in enumerate(row) if t in eos), None)] for row in rows]
        if "beam_indices" in found:  # They are negative where a beam is padded.
            rows = [row[: (i >= 0).sum()] for row, i in zip(rows, found.beam_indices, strict=True)]
        scores = found.get("sequences_scores", torch.zeros(len(rows))).tolist()
        return [(row, self.decode(row), score) for row, score in zip(rows, scores, strict=True)]

    def decode(self, ids):
        return self.tokenizer.decode(ids, skip_special_tokens=True)

    def expected(self, texts, **parameters):
        """Returns what `outcomes(bundle.run(texts))` must equal, with a tolerance on the scores."""
        return [
            [(ids, output, pytest.approx(score, rel=2e-4, abs=1e-5)) for ids, output, score in row]
            for row in (self.generate(text, **parameters) for text in texts)
        ]


def outcomes(rows):
    return [[(result.output_ids, result.output, result.score) for result in row] for row in rows]


def check(bundle, oracle, prompts, baked=None, **parameters):
    """Assert that the bundle equals transformers in a mixed batch, a batch of two, and alone."""
    parameters = {k: v for k, v in ({"max_new_tokens": 14} | parameters).items() if v is not None}
    expected = oracle.expected(prompts, **parameters, **(baked or {}))
    assert outcomes(bundle.run(prompts, **parameters)) == expected
    assert outcomes(bundle.run(prompts[-2:], **parameters)) == expected[-2:]
    assert outcomes(bundle.run(prompts[0], **parameters)) == expected[:1]


def repeating(oracle, count=3):
    """Return parameters that allow only `count` tokens, so that the output soon repeats itself."""
    config = oracle.model.generation_config
    kept = [*range(20, 20 + count), config.eos_token_id, config.forced_bos_token_id]
    banned = [token for token in range(oracle.model.config.vocab_size) if token not in kept]
    return {"max_new_tokens": 40, "min_new_tokens": 40, "suppress_tokens": banned}
