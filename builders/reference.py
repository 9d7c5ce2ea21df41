"""transformers, called with the defaults that a bundle was baked with."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.prompting import common_start
from onnxbake.builders.tokenizers.chat import SourceChat
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.builders.weight_files import weight_files
from onnxbake.errors import OnnxbakeError

_PASSED_ON = (
    *("min_length", "min_new_tokens", "num_beams"),
    *("num_return_sequences", "no_repeat_ngram_size", "repetition_penalty", "length_penalty"),
    *("early_stopping", "decoder_start_token_id", "renormalize_logits"),
)


@dataclass(frozen=True)
class Expected:
    output: str
    output_ids: list[int]
    score: float


class Reference:
    """`settings` are a bundle's baked defaults, with any changes. Nothing here samples."""

    def __init__(self, checkpoint: Checkpoint, metadata: Mapping[str, Any]) -> None:
        try:
            import torch
        except ImportError:
            raise OnnxbakeError('this needs torch: run `pip install "torch>=2.6"`') from None
        import transformers

        if not weight_files(checkpoint):
            cure = "name the checkpoint that it was exported from with --model"
            raise OnnxbakeError(f"{checkpoint.name} has no weights for transformers: {cure}")
        self._torch, self._metadata = torch, metadata
        self._positions: int = metadata["limits"].get("positions") or sys.maxsize
        source = SourceTokenizer.load(checkpoint, metadata.get("source_lang"))
        self.tokenizer, chat = source.reference, metadata.get("chat")
        self._chat = chat and SourceChat(self.tokenizer, chat["system"])
        self._decoder_only = metadata["defaults"]["decoder_start_token_id"] is None
        kind = "AutoModelForCausalLM" if self._decoder_only else "AutoModelForSeq2SeqLM"
        self.model = getattr(transformers, kind).from_pretrained(
            checkpoint.folder, dtype=torch.float32, trust_remote_code=False
        )
        self.model.generation_config = transformers.GenerationConfig()

    def input_ids(self, text: str, settings: Mapping[str, Any]) -> list[int]:
        """transformers would cut a template too, which a bundle never does."""
        templated = settings["apply_template"]
        ids = self._encode(text, templated)
        frames = [self._encode(word, templated) for word in ("a", "7", "The", "")]
        room = self._positions - self._decoder_only
        if len(ids) <= (limit := min(settings.get("max_input_length", room), room)):
            bos = settings.get("bos_token_id")
            return ids if ids or bos is None else [bos]
        if self.tokenizer.truncation_side == "left":
            opening = common_start([ids, *frames])
            return [*opening, *ids[len(ids) - limit + len(opening) :]]
        closing = common_start([frame[::-1] for frame in frames[:-1]])[::-1]
        return [*ids[: limit - len(closing)], *closing]

    def _encode(self, text: str, templated: bool) -> list[int]:
        text = self._metadata["prefix"] * templated + text
        if self._chat and templated:
            return list(self._chat.encode(text))
        return list(self.tokenizer.encode(text, add_special_tokens=not self._chat, verbose=False))

    def decode(self, ids: list[int], settings: Mapping[str, Any]) -> str:
        text = str(self.tokenizer.decode(ids, skip_special_tokens=True))
        stops = [text.index(stop) for stop in settings["stop"] if stop and stop in text]
        return text[: min(stops, default=len(text))]

    def agreements(
        self, ids: list[int], tokens: list[int], settings: Mapping[str, Any]
    ) -> list[bool]:
        """For each of `tokens`, whether greedy search picks it after the ones before it."""
        agreed: list[bool] = []

        def follow(_history: Any, scores: Any) -> Any:
            token = tokens[min(len(agreed), len(tokens) - 1)]
            agreed.append(int(scores.argmax()) == token)
            return self._torch.zeros_like(scores).index_fill(1, self._torch.tensor(token), 1.0)

        if tokens:
            self.generate(ids, settings, logits_processor=[follow])
        return agreed[: len(tokens)]

    def generate(self, ids: list[int], settings: Mapping[str, Any], **more: Any) -> list[Expected]:
        eos = [token for token in settings["eos_token_id"] if token >= 0]
        forced, beams = settings["forced_bos_token_id"], settings["num_beams"] > 1
        used = len(ids) if self._decoder_only else 1
        most = settings.get("max_new_tokens") or settings["max_length"] - used
        found = self.model.generate(
            self._torch.tensor([ids]),
            attention_mask=self._torch.ones(1, len(ids)),
            eos_token_id=eos or None,
            pad_token_id=eos[0] if eos else None,
            forced_bos_token_id=forced if forced >= 0 else None,
            suppress_tokens=[token for token in settings["suppress_tokens"] if token >= 0] or None,
            forced_eos_token_id=settings.get("forced_eos_token_id") or None,
            bad_words_ids=settings.get("bad_words_ids") or None,
            max_new_tokens=min(most, self._positions - used),
            return_dict_in_generate=True,
            output_scores=beams,
            **{name: settings[name] for name in _PASSED_ON if name in settings},
            **more,
        )
        scores = found.sequences_scores.tolist() if beams else [0.0]
        rows = [self._until_finished(row[used:], eos, settings) for row in found.sequences.tolist()]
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
