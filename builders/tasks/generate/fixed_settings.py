"""The generation settings that a bake fixes, and that no caller can change, such as
`bad_words_ids`.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from onnxbake.errors import BakeError
from onnxbake.graphs.model import Model
from onnxbake.graphs.search.settings import FixedSettings
from onnxbake.tensors import as_list

FIXED = tuple(field.name for field in fields(FixedSettings))


def read_fixed(values: Mapping[str, Any], config: Mapping[str, Any], model: Model) -> FixedSettings:
    """The fixed settings among the merged `values`, checked against the model."""

    def ids(name: str, tokens: object) -> list[int]:
        found = [t for t in as_list(tokens) if isinstance(t, int) and 0 <= t < model.vocab_size]
        if len(found) < len(as_list(tokens)):
            allowed = f"token ids from 0 to {model.vocab_size - 1}, not {values[name]!r:.80}"
            raise BakeError(f"{name} must hold {allowed}: change it, or add --set {name}=none")
        return found

    def setting(name: str, *choices: object) -> Any:
        if (value := values.get(name) or False) not in choices:
            allowed = " or ".join(map(str, choices)).lower()
            raise BakeError(f"{name} must be {allowed}, not {value!r}")
        return choices[choices.index(value)]

    bos, forced_eos = values.get("bos_token_id"), values.get("forced_eos_token_id")
    bos = config.get("bos_token_id") if bos is None else bos
    words = (ids("bad_words_ids", word) for word in as_list(values.get("bad_words_ids") or []))
    return FixedSettings(
        decoder_start_token_id=None
        if model.decoder_only
        else _decoder_start_token(values, config, model),
        bos_token_id=bos if isinstance(bos, int) and 0 <= bos < model.input_vocab_size else None,
        early_stopping=setting("early_stopping", True, False, "never"),
        forced_eos_token_id=[] if forced_eos is None else ids("forced_eos_token_id", forced_eos),
        bad_words_ids=list(filter(None, words)),
        renormalize_logits=setting("renormalize_logits", True, False),
    )


def _decoder_start_token(values: Mapping[str, Any], config: Mapping[str, Any], model: Model) -> int:
    """The token that an encoder-decoder model's decoder starts from."""
    key = "decoder_start_token_id"
    # transformers tries the first two, and fails without them.
    candidates = (values.get(key), values.get("bos_token_id"), config.get(key))
    token = next((token for token in candidates if token is not None), None)
    if not isinstance(token, int) or not 0 <= token < model.vocab_size:
        raise BakeError(f"{key} must be a token id, not {token}: add --set {key}=ID (0 for T5)")
    return token
