"""How fast this machine reads memory, and how much of it a bundle's step has to read."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.timing import measure

_BYTES = 2**30


def bytes_per_second(threads: int) -> float:
    """The best of several passes over more than any cache holds."""
    parts = np.array_split(np.ones(_BYTES // 4, np.float32), threads)
    with ThreadPoolExecutor(threads) as pool:
        times = measure({"read": lambda: list(pool.map(np.max, parts))}, repeats=7)
    return _BYTES / min(times["read"]) * 1000


def bytes_per_step(bundle: Path) -> int:
    """The matrices of a greedy step, without their scales, the cache or the prompt's memory."""
    import onnx  # Late, since every rival's process imports this module.

    from onnxbake.builders.optimum.skim import skim

    graph = skim(bundle).graph
    inner = (node for outer in graph.node for it in outer.attribute for node in it.g.node)
    matrices = {node.input[1] for node in inner if node.op_type.startswith("MatMul")}
    return sum(
        math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in graph.initializer
        if tensor.name in matrices
    )
