"""The entities that transformers' pipeline gives, once it is told where a text's words start.

The pipeline guesses that from spaces, or from the lengths of tokens. All else is left to it: the
windows, the labels of words, the groups and the overlaps.
"""

import warnings
from itertools import pairwise
from typing import Any

from onnxbake.builders.tasks.segments import ReferenceSegments
from onnxbake.calling.encoder_outputs import Entity


def pipeline_entities(pipeline: Any, text: str, aggregation: str, stride: int) -> list[Entity]:
    """Return what the pipeline gives, with nothing corrected."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Tokenizer does not support real words")
        found = pipeline(text, aggregation_strategy=aggregation, stride=stride)
    return [
        Entity(it["entity_group"], text[start:end], float(it["score"]), start, end)
        for it in found
        for start, end in [(it["start"], it["end"])]
    ]


def whole_entities(pipeline: Any, text: str, aggregation: str, stride: int) -> list[Entity]:
    """Return the pipeline's entities in whole words, or under "simple" in whole characters."""
    segments = ReferenceSegments(text, words=aggregation != "simple")
    gather = pipeline.gather_pre_entities

    def gather_in_words(*arguments: Any, **keywords: Any) -> list[dict[str, Any]]:
        tokens: list[dict[str, Any]] = gather(*arguments, **keywords)
        for before, token in pairwise(tokens):
            token["is_subword"] = segments.start_of(token["start"]) < before["end"]
        return tokens

    pipeline.gather_pre_entities = gather_in_words
    try:
        found = pipeline_entities(pipeline, text, aggregation, stride)
    finally:
        del pipeline.gather_pre_entities

    entities: list[Entity] = []
    for entity in found:
        start, end = segments.widen(entity.start, entity.end)
        start = max(start, entities[-1].end if entities else 0)
        if start < end:
            entities.append(Entity(entity.label, text[start:end], entity.score, start, end))
    return entities
