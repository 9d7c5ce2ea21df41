"""transformers, called with the defaults that a bundle was baked with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.builders.weights import Weights
from onnxbake.errors import OnnxbakeError

_PASSED_ON = (
    *("max_length", "max_new_tokens", "min_length", "min_new_tokens", "num_beams"),
    *("num_return_sequences", "no_repeat_ngram_size", "repetition_penalty", "length_penalty"),
    *("early_stopping", "decoder_start_token_id"),
)


@dataclass(frozen=True)
class Expected:
    output: str
    output_ids: list[int]
    score: float


class Reference:
    """`settings` are a bundle's baked defaults, with any changes. Nothing here samples."""

    def __init__(self, checkpoint: Checkpoint, prefix: str) -> None:
        try:
            import torch
        except ImportError:
            raise OnnxbakeError('this needs torch: run `pip install "torch>=2.6"`') from None
        import transformers

        Weights(checkpoint)  # Fetches them, and names a missing file.
        self._torch, self._prefix = torch, prefix
        self.tokenizer = SourceTokenizer.load(checkpoint).reference
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            checkpoint.folder, dtype=torch.float32, trust_remote_code=False
        )
        self.model.generation_config = transformers.GenerationConfig()

    def input_ids(self, text: str, settings: Mapping[str, Any]) -> list[int]:
        prefix, limit = self._prefix * settings["apply_template"], settings["max_input_length"]
        if not (prefix and self.tokenizer.truncation_side == "left"):
            return list(self.tokenizer(prefix + text, truncation=True, max_length=limit).input_ids)
        # transformers would cut the prefix, which a bundle never does.
        whole = self.tokenizer(prefix + text, return_offsets_mapping=True)
        own = [n for n, (_, end) in enumerate(whole.offset_mapping) if end > len(prefix)]
        cut = set(own[: max(len(whole.input_ids) - limit, 0)])
        return [token for n, token in enumerate(whole.input_ids) if n not in cut]

    def decode(self, ids: list[int], settings: Mapping[str, Any]) -> str:
        text = str(self.tokenizer.decode(ids, skip_special_tokens=True))
        stops = [text.index(stop) for stop in settings["stop"] if stop and stop in text]
        return text[: min(stops, default=len(text))]

    def generate(self, ids: list[int], settings: Mapping[str, Any]) -> list[Expected]:
        eos = [token for token in settings["eos_token_id"] if token >= 0]
        forced, beams = settings["forced_bos_token_id"], settings["num_beams"] > 1
        found = self.model.generate(
            self._torch.tensor([ids]),
            attention_mask=self._torch.ones(1, len(ids)),
            eos_token_id=eos or None,
            pad_token_id=eos[0] if eos else None,
            forced_bos_token_id=forced if forced >= 0 else None,
            suppress_tokens=[token for token in settings["suppress_tokens"] if token >= 0] or None,
            return_dict_in_generate=True,
            output_scores=beams,
            **{name: settings[name] for name in _PASSED_ON if name in settings},
        )
        scores = found.sequences_scores.tolist() if beams else [0.0]
        rows = [self._until_finished(row[1:], eos, settings) for row in found.sequences.tolist()]
        return [
            Expected(self.decode(row, settings), row, score)
            for row, score in zip(rows, scores, strict=True)
        ]

    def _until_finished(
        self, row: list[int], eos: list[int], settings: Mapping[str, Any]
    ) -> list[int]:
        for length, token in enumerate(row, 1):
            if token in eos or (settings["stop"] and self._has_stop(row[:length], settings)):
                return row[:length]
        return row

    def _has_stop(self, ids: list[int], settings: Mapping[str, Any]) -> bool:
        return self.decode(ids, settings) != self.decode(ids, {"stop": []})
