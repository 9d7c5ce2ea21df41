"""Counts the nodes of a bundle's decoding step. Each costs ONNX Runtime a few microseconds."""

from pathlib import Path


def nodes_per_step(bundle: Path) -> int:
    """Returns the number of nodes in the search's step, as saved. Branches in it count as one.

    The step is the largest subgraph of any node of the search.
    """
    import onnx  # Slow to import.

    from onnxbake.opening.mapping import referring_to

    graph = onnx.load_from_string(referring_to(bundle)).graph
    searches = (node for node in graph.node if node.name.startswith("search/"))
    return max(len(attribute.g.node) for node in searches for attribute in node.attribute)
