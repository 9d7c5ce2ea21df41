"""transformers, loaded and called as a user would, for `verify` to compare a bundle with.

It is told what the user chose at the bake, and nothing that onnxbake read from the checkpoint.
Otherwise a file or a key that the bake misread would be misread here too. As documented, it
also stops at the end of a turn, which it finds with its own tokenizer.
"""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.generate.chat_check import common_start
from onnxbake.builders.tasks.generate.chat_tool_forms import find_forms
from onnxbake.builders.tasks.generate.endings import plain_end_of_turn, unlisted_endings
from onnxbake.builders.tasks.oracle_loading import users_model, users_tokenizer
from onnxbake.builders.tokenizers.chat.source import Messages, SourceChat
from onnxbake.errors import OnnxbakeError, one_line
from onnxbake.graphs.parameters import DEFAULT_NEW_TOKENS, REASONING_TOKENS
from onnxbake.tensors import as_list

_NOT_FOR_GENERATE = ("seed", "max_input_length", "apply_template", "prefix")
_TOKEN_SETTINGS = ("eos_token_id", "suppress_tokens", "forced_bos_token_id")
"""In these, -1 is a bundle's way to say "none"."""


@dataclass(frozen=True)
class Expected:
    output_ids: list[int]
    score: float


def parted_reasoning(metadata: Mapping[str, Any]) -> Mapping[str, str] | None:
    """The markers of the reasoning, if the bundle returns that apart from every `output`."""
    is_parted = not {"reasoning", "tools"}.isdisjoint(metadata["features"])
    return metadata.get("reasoning") if is_parted else None


class GenerationOracle:
    """What transformers generates for one text alone. It never samples.

    The `changes` that its methods take are the parameters of one call.
    """

    def __init__(self, checkpoint: Checkpoint, metadata: Mapping[str, Any]) -> None:
        self.model, self.caveats = users_model(checkpoint)
        import torch

        self._torch, config = torch, self.model.config
        self.tokenizer = users_tokenizer(checkpoint, metadata["source_lang"])
        self._decoder_only = not config.is_encoder_decoder
        positions = metadata["limits"]["positions"]  # T5 has no last position, whatever it says.
        positions = positions and max(getattr(config, "max_position_embeddings", 0), positions)
        self._positions: int = positions or sys.maxsize
        self._input_limit: int = metadata["limits"]["input_tokens"]
        self._max_new_tokens: int = metadata["limits"]["new_tokens"]

        options = metadata["options"]
        has_chat = options["chat"] and self.tokenizer.chat_template
        system = (metadata["chat"] or {}).get("system")
        variables = options["template_options"]
        self._chat = SourceChat(self.tokenizer, system, variables) if has_chat else None
        if self._chat and "tools" in metadata["features"]:
            self._chat, _ = find_forms(self._chat)
        self._reasoning = parted_reasoning(metadata)
        preset = config.task_specific_params[options["preset"]] if options["preset"] else {}
        own = self.model.generation_config.to_diff_dict()
        if metadata["defaults"].get("max_length") == self.model.generation_config.max_length:
            own["max_length"] = metadata["defaults"].get("max_length")  # 4.57 hides its default.
        self._settings = _over(_over(own, preset), options["set"])
        self._chosen = {*preset, *options["set"]}
        if "eos_token_id" not in self._chosen:
            self._add_endings(checkpoint)

    def _add_endings(self, checkpoint: Checkpoint) -> None:
        """Stop also at what ends an answer, where the generation settings lack it."""
        own = self._settings.get("eos_token_id")
        listed = [token for token in as_list(own) if isinstance(token, int)]
        others = unlisted_endings(
            listed, self.tokenizer, checkpoint.json("config.json"), self._chat
        )
        others = [n for n in others if n < self.model.config.get_text_config().vocab_size]
        if others:
            self._settings["eos_token_id"] = [*listed, *others]
            self._chosen.add("eos_token_id")
        if self._chat and "stop" not in self._chosen:
            stops = as_list(self._settings.get("stop_strings") or [])
            text = plain_end_of_turn(self._chat)
            self._settings["stop_strings"] = [*stops, text] if text else stops

    def settings(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The checkpoint's settings, under the preset's, the user's and those of the call."""
        return _over(self._settings, changes)

    def samples(self, changes: Mapping[str, Any]) -> bool:
        """Whether transformers would sample under these settings."""
        settings = self.settings(changes)
        return bool(settings.get("do_sample")) and settings.get("temperature") != 0

    def input_ids(self, text: str) -> list[int]:
        """The ids that the model should read. As in a bundle, only the text is cut, never its
        template.
        """
        ids = self._encode(text)
        frames = [self._encode(word) for word in ("a", "7", "The", "")]
        room = self._positions - self._decoder_only
        usual = (
            room if self._decoder_only else min(self.tokenizer.model_max_length, self._input_limit)
        )
        if len(ids) <= (limit := int(min(self._settings.get("max_input_length") or usual, room))):
            bos = self._settings.get("bos_token_id")
            bos = getattr(self.model.config, "bos_token_id", None) if bos is None else bos
            return ids if ids or bos is None else [bos]
        if self.tokenizer.truncation_side == "left":
            opening = common_start([ids, *frames])
            return [*opening, *ids[len(ids) - limit + len(opening) :]]
        closing = common_start([frame[::-1] for frame in frames[:-1]])[::-1]
        return [*ids[: limit - len(closing)], *closing]

    def conversation_ids(
        self, messages: Messages, tools: Sequence[Mapping[str, Any]] = ()
    ) -> list[int]:
        """The ids of a whole conversation, with any prefix before each of the user's messages."""
        assert self._chat is not None
        prefixes = {"user": self._settings.get("prefix") or ""}
        return replace(self._chat, tools=tools).encode(
            [{**it, "content": prefixes.get(it["role"], "") + it["content"]} for it in messages]
        )

    def _encode(self, text: str) -> list[int]:
        templated = self._settings.get("apply_template") != 0
        text = (self._settings.get("prefix") or "") * templated + text
        if self._chat and templated:
            return list(self._chat.encode(text))
        return list(self.tokenizer.encode(text, add_special_tokens=not self._chat, verbose=False))

    def decode(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True))

    def answer(self, ids: list[int], tokens: list[int]) -> str:
        """The decoding of the `tokens` that follow `ids`, less any reasoning that is parted."""
        if self._reasoning:
            opening, closing = self._reasoning["opening"], self._reasoning["closing"]
            prompt, text = self.tokenizer.decode(ids), self.tokenizer.decode(tokens)
            if prompt.rstrip().endswith(opening) or text.startswith(opening):
                text = re.sub(r"^\n{1,3}", "", text.partition(closing)[2])
                for token in self.tokenizer.added_tokens_decoder.values():
                    text = text.replace(token.content, "") if token.special else text
                return text
        return self.decode(tokens)

    def agreements(
        self, ids: list[int], tokens: list[int], changes: Mapping[str, Any]
    ) -> list[bool]:
        """For each of `tokens`, whether greedy search picks it after the ones before it."""
        agreed: list[bool] = []

        def follow(_history: Any, scores: Any) -> Any:
            token = tokens[min(len(agreed), len(tokens) - 1)]
            agreed.append(int(scores.argmax()) == token)
            return self._torch.zeros_like(scores).index_fill(1, self._torch.tensor(token), 1.0)

        if tokens:
            greedy = {**changes, "num_beams": 1, "num_return_sequences": 1}
            self.generate(ids, greedy, logits_processor=[follow])
        return agreed[: len(tokens)]

    def generate(self, ids: list[int], changes: Mapping[str, Any], **more: Any) -> list[Expected]:
        settings, used = self.settings(changes), len(ids) if self._decoder_only else 1
        chosen = {*self._chosen, *changes}
        arguments = self._arguments(settings, chosen)
        gets_room = self._reasoning and chosen.isdisjoint(["max_length", "max_new_tokens"])
        has_beams = (settings.get("num_beams") or 1) > 1
        arguments |= self._lengths(settings, used, REASONING_TOKENS if gets_room else 0)
        arguments |= {"do_sample": False} | more
        arguments |= self._stopping(settings)
        try:
            found = self.model.generate(
                self._torch.tensor([ids]),
                attention_mask=self._torch.ones(1, len(ids)),
                return_dict_in_generate=True,
                output_scores=has_beams,
                **arguments,
            )
        except ValueError as error:
            problem = f"transformers refuses this bundle's settings ({one_line(error)})"
            raise OnnxbakeError(f"{problem}: bake it with other ones") from error
        rows = found.sequences[:, used:].tolist()
        if not has_beams:
            return [Expected(rows[0], 0.0)]
        lengths = (found.beam_indices >= 0).sum(1).tolist()  # The rest of a row is padding.
        beams = zip(rows, lengths, found.sequences_scores.tolist(), strict=True)
        return [Expected(row[:length], score) for row, length, score in beams]

    def _arguments(self, settings: Mapping[str, Any], chosen: set[str]) -> dict[str, Any]:
        """What was chosen, as `generate` takes it. The model knows the checkpoint's settings."""
        defaults = {"num_beams": 1, "num_return_sequences": 1, "length_penalty": 1.0}
        arguments = {}
        for name in {"stop_strings" if key == "stop" else key for key in chosen}:
            value = settings[name]
            if name in _TOKEN_SETTINGS and value in (-1, [-1]):
                value = None
            if name not in _NOT_FOR_GENERATE and hasattr(self.model.generation_config, name):
                arguments[name] = defaults.get(name) if value in (None, []) else value
        return arguments

    def _stopping(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The stop strings as a criterion, since 4.57 takes no `tokenizer` beside an encoder."""
        from transformers import StopStringCriteria

        stops = settings.get("stop_strings")
        criteria = [StopStringCriteria(self.tokenizer, stops)] if stops else []
        return {"stop_strings": None, "stopping_criteria": criteria}

    def _lengths(self, settings: Mapping[str, Any], used: int, room: int) -> dict[str, Any]:
        """The length limits to pass, in new tokens.

        They differ from transformers' own as documented: the default is 256 tokens, a result ends
        at the model's last position, and a minimum that the user set raises the maximum. The
        `room` is for reasoning.
        """

        def new_tokens(side: str, used: int) -> int:
            total = settings.get(f"{side}_length") or used
            return int(settings.get(f"{side}_new_tokens") or total - used)

        has_maximum = bool(new_tokens("max", 1))
        most = new_tokens("max", used) if has_maximum else DEFAULT_NEW_TOKENS
        fewest = new_tokens("min", used)
        # The bake compares the two before it knows any prompt, as if that had one token.
        may_raise = not has_maximum or not self._chosen.isdisjoint(["min_length", "min_new_tokens"])
        if may_raise and new_tokens("min", 1) > (new_tokens("max", 1) or DEFAULT_NEW_TOKENS):
            most = new_tokens("min", 1)
        most = min(most + room, self._positions - used, self._max_new_tokens)
        lengths = {"max_new_tokens": most, "min_new_tokens": max(fewest, 0)}
        return lengths | {"max_length": None, "min_length": 0}


def _over(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """A length in `upper` also displaces that length under its other name."""
    merged = dict(lower)
    for side in ("max", "min"):
        names = f"{side}_length", f"{side}_new_tokens"
        if any(upper.get(name) is not None for name in names):
            merged |= dict.fromkeys(names)
    if "stop" in upper:
        merged["stop_strings"] = [stop for stop in upper["stop"] or () if stop]
    return merged | dict(upper)
