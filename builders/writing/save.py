"""Saves a bundle as one file, or with an external data file if it is too large for that."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir
from tqdm import tqdm

from onnxbake.builders.writing import onnx_file
from onnxbake.builders.writing.data_name import data_path_for, warn_of_kept_files
from onnxbake.builders.writing.safe_files import (
    as_write_error,
    replace,
    replace_with_companion,
    scratch,
)
from onnxbake.errors import BakeError
from onnxbake.opening.data_file import peek
from onnxbake.opening.metadata import METADATA_KEY
from onnxbake.opening.session import weights_in_place

_ONE_FILE_LIMIT = 2**31 - 2**24
"""Protobuf's limit of 2 GiB, less some room for the tensors' names and the metadata."""


def save(
    graph: ir.Graph,
    metadata: Mapping[str, Any],
    target: Path,
    try_out: Callable[[Path], object],
    shows_progress: bool = False,
) -> None:
    """Write the bundle to `target`, a path that `safe_files.writable` returned.

    The bundle is first written under a temporary name, and `try_out` is called with a path from
    which it can be loaded. If anything raises, the files that were at `target` stay as they were.
    """
    model, tensors = onnx_file.split(graph)
    _set_metadata(model, {**metadata, "external_data": None})
    size = model.ByteSize() + sum(tensor.nbytes for tensor in tensors.values())
    fits_one_file = size <= _ONE_FILE_LIMIT
    data_path, earlier_name = None, peek(target).get("external_data")
    with (
        as_write_error(target, BakeError),
        scratch(target) as new_model,
        scratch(target) as new_data,
        scratch(target) as trial_model,
    ):
        if fits_one_file:
            with onnx_file.with_checksum(new_model) as file:
                onnx_file.write_whole(file, model, _counted(tensors, shows_progress))
        else:
            with new_data.open("wb") as file:
                places, stamp, crc32 = onnx_file.write_data(file, _counted(tensors, shows_progress))
            data_path = data_path_for(target, new_data, crc32)
            final = onnx_file.with_external_data(model, tensors, data_path.name, places)
            data_metadata = {
                "external_data": data_path.name,
                "external_data_bytes": new_data.stat().st_size,
                "external_data_stamp": stamp,
                "external_data_crc32": crc32,
            }
            _set_metadata(final, {**metadata, **data_metadata})
            with onnx_file.with_checksum(new_model) as file:
                file.write(final.SerializeToString())
            # The data file does not have its final name yet, so the trial uses a copy of the
            # model that refers to its temporary name.
            trial = onnx_file.with_external_data(model, tensors, new_data.name, places)
            onnx.save(trial, trial_model, "protobuf")
        with weights_in_place():
            try_out(new_model if fits_one_file else trial_model)

        if data_path and not data_path.exists():
            replace_with_companion(target, new_model, data_path, new_data)
        else:  # Either it needs no data file, or an earlier bake has written the same one.
            replace(target, new_model)
    warn_of_kept_files(target, earlier_name, data_path)


def _counted(tensors: onnx_file.Tensors, shows_progress: bool) -> Iterator[onnx_file.Named]:
    """Yield the tensors to write. On a terminal, a bar shows how many of their bytes are done."""
    total, disable = sum(it.nbytes for it in tensors.values()), None if shows_progress else True
    with tqdm(total=total, unit="B", unit_scale=True, leave=False, disable=disable) as bar:
        for name, tensor in tensors.items():
            yield name, tensor
            bar.update(tensor.nbytes)


def _set_metadata(model: onnx.ModelProto, metadata: Mapping[str, Any]) -> None:
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(metadata)})
