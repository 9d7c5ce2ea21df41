"""Finds out from its nodes how a decoder-only graph can take texts of unequal length."""

from typing import Literal

from onnxbake.graphs.models.exported.part import Part


def padding_side(decoder: Part) -> Literal["left", "right"] | None:
    """Return the side on which to pad a short text's cache, or None if padding would be misread."""
    from_mask = decoder.affected_by("attention_mask")
    # Each row needs its own positions. OPT and BLOOM count them along the mask.
    has_row_positions = decoder.depends_on("position_ids") or any(
        node.op_type == "CumSum" and node.inputs[0] in from_mask for node in decoder.graph
    )
    fused = [node for node in decoder.graph if node.op_type == "GroupQueryAttention"]
    if not fused:
        return "left" if has_row_positions and decoder.depends_on("attention_mask") else None
    # This operator takes each row's length as input 5, `seqlens_k`, and writes the new key there.
    has_row_lengths = all(node.inputs[5] in from_mask for node in fused)
    applies_rotary = any(node.attributes.get_int("do_rotary") for node in fused)
    return "right" if has_row_lengths and (has_row_positions or applies_rotary) else None
