"""How a decoder-only graph can take texts of unequal length, found from its nodes."""

from typing import Literal

from onnxbake.graphs.models.exported.part import Part


def padding_side(decoder: Part) -> Literal["left", "right"] | None:
    """Where a short text's cache must be padded, or None if the graph cannot ignore padding."""
    masked = decoder.affected_by("attention_mask")
    # OPT and BLOOM count positions along the mask.
    placed = decoder.heeds("position_ids") or any(
        node.op_type == "CumSum" and node.inputs[0] in masked for node in decoder.graph
    )
    fused = [node for node in decoder.graph if node.op_type == "GroupQueryAttention"]
    if not fused:
        return "left" if placed and decoder.heeds("attention_mask") else None
    # This operator is told each row's length, and writes the new key there.
    told = all(node.inputs[5] in masked for node in fused)
    placed = placed or any(node.attributes.get_int("do_rotary") for node in fused)
    return "right" if told and placed else None
