"""Lists the operators that a reduced build of ONNX Runtime needs in order to run a bundle."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import onnxruntime

if TYPE_CHECKING:
    import onnx_ir as ir

Operators = dict[tuple[str, int], set[str]]
"""The names of operators, by their domain and its opset."""

_LEVELS = ("ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL")


def operators_of(*models: "ir.Model") -> Operators:
    found: Operators = defaultdict(set)
    for model in models:
        for node in model.graph.all_nodes():
            found[node.domain or "ai.onnx", model.opset_imports[node.domain]].add(node.op_type)
    return dict(sorted(found.items()))


def required_operators(path: Path, *, needs_extensions: bool = False) -> Operators:
    """Returns the operators of the graph before and after each level of optimization.

    The last graph's are not enough. An operator that is folded into a constant needs its kernel
    while the bundle loads, and one that is fused with others must first be given a kernel.
    """
    return operators_of(*_optimized(path, needs_extensions))


def build_config(operators: Operators) -> str:
    """Returns the file that ONNX Runtime's build takes as `--include_ops_by_config`."""
    lines = [f"# This includes what the optimizers of ONNX Runtime {onnxruntime.__version__} add."]
    for (domain, opset), names in operators.items():
        lines.append(f"{domain};{opset};{','.join(sorted(names))}")
    return "\n".join(lines)


def _optimized(path: Path, needs_extensions: bool) -> Iterator["ir.Model"]:
    """Yields the graph that ONNX Runtime makes at each level, without its weights."""
    import onnx_ir as ir  # The other commands start faster without it.

    for level in _LEVELS:
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "optimized.onnx")
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
            options.optimized_model_filepath = os.fspath(saved)
            options.log_severity_level = 4  # It would warn that the file suits only this machine.
            options.add_session_config_entry("session.disable_prepacking", "1")
            # A model over 2 GB can be saved only with its weights apart.
            weights_file = "session.optimized_model_external_initializers_file_name"
            options.add_session_config_entry(weights_file, "weights")
            if needs_extensions:
                import onnxruntime_extensions

                options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
            onnxruntime.InferenceSession(os.fspath(path), options, ["CPUExecutionProvider"])
            yield ir.load(saved)
