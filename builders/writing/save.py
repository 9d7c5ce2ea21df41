"""Saving a bundle: as one file, or with a data file if it is too large for that."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from onnxbake.builders.writing import onnx_file
from onnxbake.builders.writing.safe_files import explained, replace, replace_pair, scratch
from onnxbake.data_file import peek
from onnxbake.errors import BakeError
from onnxbake.session import METADATA_KEY, weights_in_place

_ONE_FILE_LIMIT = 2**31 - 2**24
"""What protobuf can hold, less room for the tensors' names and the metadata."""


def save(
    graph: ir.Graph,
    metadata: Mapping[str, Any],
    target: Path,
    try_out: Callable[[Path], object],
) -> None:
    """Put the bundle at `target`, from `output.writable`, unless `try_out` raises."""
    model, tensors = onnx_file.split(graph)
    _describe(model, {**metadata, "external_data": None})
    size = model.ByteSize() + sum(tensor.nbytes for tensor in tensors.values())
    whole, data_path = size <= _ONE_FILE_LIMIT, target.with_name(f"{target.name}.data")
    with (
        explained(target, BakeError),
        scratch(target) as main,
        scratch(target) as data,
        scratch(target) as twin,
    ):
        if whole:
            with main.open("wb") as file:
                onnx_file.write_whole(file, model, tensors)
        else:
            if data_path.is_dir():
                raise BakeError(f"{data_path} is a folder: move it, or name another file to write")
            with data.open("wb") as file:
                offsets, stamp = onnx_file.write_data(file, tensors)
            kept = onnx_file.referring(model, tensors, data_path.name, offsets)
            facts = {"external_data_bytes": data.stat().st_size, "external_data_stamp": stamp}
            _describe(kept, {**metadata, "external_data": data_path.name, **facts})
            main.write_bytes(kept.SerializeToString())
            # The data file does not have its name yet, so a twin refers to it by the one it has.
            onnx.save(onnx_file.referring(model, tensors, data.name, offsets), twin, "protobuf")
        with weights_in_place():
            try_out(main if whole else twin)

        if not whole:
            replace_pair(target, main, data_path, data)
        elif peek(target).get("external_data") == data_path.name:
            replace_pair(target, main, data_path, None)
        else:
            replace(target, main)


def _describe(model: onnx.ModelProto, metadata: Mapping[str, Any]) -> None:
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(metadata)})
