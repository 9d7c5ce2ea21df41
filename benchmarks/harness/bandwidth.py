"""Measures the machine's memory bandwidth, and the bytes and nodes of a bundle's decoding step.

A greedy step reads each of its weight matrices once, so the bandwidth limits its speed. The speed
benchmark reports how close a bundle comes to that limit. Each node costs a few microseconds more.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness.timing import measure

_BUFFER_BYTES = 2**30


def bytes_per_second(threads: int) -> float:
    """Returns the best rate of several passes over a buffer that is larger than any CPU cache."""
    parts = np.array_split(np.ones(_BUFFER_BYTES // 4, np.float32), threads)
    with ThreadPoolExecutor(threads) as pool:
        times = measure({"read": lambda: list(pool.map(np.max, parts))}, repeats=7)
    return _BUFFER_BYTES / min(times["read"]) * 1000


def bytes_per_step(bundle: Path) -> int:
    """Returns the size of the weight matrices that one greedy step multiplies by.

    Quantization scales, the KV cache and the encoder's keys and values are not counted.
    """
    import onnx  # Slow to import, and only this function needs it.

    from onnxbake.builders.optimum.skim import skim

    graph = skim(bundle).graph
    subgraphs = (attribute.g for node in graph.node for attribute in node.attribute)
    step_nodes = (node for subgraph in subgraphs for node in subgraph.node)
    matrices = {node.input[1] for node in step_nodes if node.op_type.startswith("MatMul")}
    # A quantized output matrix is stored as a table of embeddings, and transposed when it loads.
    matrices |= {node.input[0] for node in graph.node if matrices.intersection(node.output)}
    return sum(
        math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in graph.initializer
        if tensor.name in matrices
    )


def nodes_per_step(bundle: Path) -> int:
    """Returns the number of nodes in the search's step, as saved. Branches in it count as one.

    The step is the largest subgraph of any node of the search.
    """
    from onnxbake.builders.optimum.skim import skim

    graph = skim(bundle).graph
    searches = (node for node in graph.node if node.name.startswith("search/"))
    return max(len(attribute.g.node) for node in searches for attribute in node.attribute)
