"""Parses an ONNX file without reading its weights, which protobuf's own parser cannot do.

It walks the file's protobuf fields, and gives protobuf all but the data of large initializers.
"""

from pathlib import Path

import onnx

from onnxbake.opening.wire import Field

_MIN_SKIPPED_BYTES = 2**10
"""Smaller tensors are read, because some of them are shapes that the opset converter needs."""


def skim(path: Path) -> onnx.ModelProto:
    """Return the model, with each large weight as external data that points into `path` itself."""
    model = onnx.ModelProto()
    for field in Field.of_file(path).fields():
        if field.number != model.GRAPH_FIELD_NUMBER:
            model.MergeFromString(field.whole())
            continue
        for inner in field.fields():
            if inner.number == model.graph.INITIALIZER_FIELD_NUMBER:
                _skim_tensor(inner, model.graph.initializer.add(), path.name)
            else:
                model.graph.MergeFromString(inner.whole())
    return model


def _skim_tensor(initializer: Field, tensor: onnx.TensorProto, file: str) -> None:
    """Parse `initializer` into `tensor`, replacing large raw data with its position in `file`."""
    external_data = {}
    for field in initializer.fields():
        if field.number == tensor.RAW_DATA_FIELD_NUMBER and field.size >= _MIN_SKIPPED_BYTES:
            external_data = {"location": file, "offset": field.content, "length": field.size}
        else:
            tensor.MergeFromString(field.whole())
    for key, value in external_data.items():
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key=key, value=str(value))
