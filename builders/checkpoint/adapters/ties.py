"""Finding the names under which a loaded model holds one and the same matrix of embeddings.

A checkpoint stores such a matrix under any one of its names, or under several. An adapter may
change it under one name, or give one name a matrix of its own.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxbake.builders.checkpoint.adapters.names import (
    DECODER,
    ENCODER,
    HEAD,
    SHARED,
    is_embedding,
    plain,
)
from onnxbake.builders.checkpoint.config import architectures
from onnxbake.builders.checkpoint.stored import Stored

_WITH_HEAD = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel", "MTModel")


def tied_groups(stored: Mapping[str, Stored], config: Mapping[str, Any]) -> list[list[str]]:
    """The names of each matrix of embeddings. A group starts with a name that is stored.

    The others may be names that the checkpoint leaves out. Each is in its plain spelling.
    """
    present = sorted(name for name in stored if is_embedding(name) or plain(name) == HEAD)
    is_untied = config.get("tie_word_embeddings") is False
    groups: list[list[str]] = []
    for name in sorted(present, key=lambda name: plain(name) == HEAD):
        candidates = [] if is_untied and plain(name) == HEAD else groups
        if group := next((it for it in candidates if are_equal(stored[it[0]], stored[name])), None):
            group.append(name)
        else:
            groups.append([name])
    by_name = {plain(name): group for group in groups for name in group}
    if groups:
        # The head and the decoder share a matrix even where the encoder has its own.
        first = by_name.get(SHARED) or by_name.get(DECODER) or groups[0]
        first += [name for name in _implied_names(config, by_name) if name not in by_name]
    return groups


def are_equal(one: Stored, other: Stored) -> bool:
    return one.shape == other.shape and np.array_equal(one.read(), other.read())


def _implied_names(config: Mapping[str, Any], present: Mapping[str, object]) -> list[str]:
    classes = architectures(config)
    has_head = not classes or any(name.endswith(_WITH_HEAD) for name in classes)
    has_head |= classes == ["BartModel"]  # As bart-base is saved. It is loaded with a head.
    inputs = [ENCODER, DECODER] if SHARED in present else []
    return [*inputs, *([HEAD] if has_head else [])]
