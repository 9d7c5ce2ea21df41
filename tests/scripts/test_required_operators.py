"""`inspect --operators`, checked with ONNX Runtime's own converter, parser and list of kernels."""

import shutil

import onnx_ir as ir
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def
from onnxruntime.tools import convert_onnx_models_to_ort as converter
from onnxruntime.tools.reduced_build_config_parser import parse_config

from onnxbake.scripts.required_operators import build_config, operators_of

KERNELS = {
    (it.domain or "ai.onnx", it.op_name, *it.version_range)
    for it in get_all_opkernel_def()
    if it.provider == "CPUExecutionProvider"
}
BUNDLES = {
    "contrib": lambda shelf: shelf.path(),
    "int4": lambda shelf: shelf.path("qwen2", precision="int4", search="loop"),
    "portable": lambda shelf: shelf.path("bart", precision="int4", portable=True),
    "embed": lambda shelf: shelf.encoder_path("bert", "embed"),
}


def kernels_kept(config):
    """A build keeps a kernel if its operator is listed under an opset that the kernel serves."""
    listed, _ = parse_config(config)
    return {
        (domain, name, first, last)
        for domain, name, first, last in KERNELS
        for opset, names in listed.get(domain, {}).items()
        if name in names and first <= opset <= last
    }


@pytest.mark.parametrize(
    "name", [pytest.param(it, marks=[pytest.mark.slow] * (it != "portable")) for it in BUNDLES]
)
def test_the_list_keeps_the_kernels_of_the_file_and_of_its_conversions(
    command, shelf, tmp_path, name
):
    path = shutil.copy(BUNDLES[name](shelf), tmp_path / "b.onnx")
    code, config, errors = command("inspect", path, "--operators")
    assert (code, errors) == (0, "")
    (tmp_path / "ours").write_text(config)
    (tmp_path / "plain").write_text(build_config(operators_of(ir.load(path))))
    converter.convert_onnx_models_to_ort(path, None, list(converter.OptimizationStyle))
    fixed, at_run_time = (
        kernels_kept(tmp_path / f"b.required_operators{it}.config")
        for it in ("", ".with_runtime_opt")
    )

    ours, plain = kernels_kept(tmp_path / "ours"), kernels_kept(tmp_path / "plain")
    assert ours == plain | fixed | at_run_time
    assert ours > plain or name != "portable"  # The optimizers fuse its standard operators.


def test_the_list_and_the_call_are_not_printed_together(command, shelf):
    with pytest.raises(SystemExit):
        command("inspect", shelf.path(), "--operators", "--call")
