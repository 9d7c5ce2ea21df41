"""Parsing an ONNX file without reading its weights, which protobuf's own parser cannot do."""

from pathlib import Path

import onnx

from onnxbake.wire import Field

_SMALL = 2**10
"""Tensors under this many bytes are read, as some are shapes that the opset converter needs."""


def skim(path: Path) -> onnx.ModelProto:
    """The model, whose large weights are external data that lies in the file itself."""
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
    place = {}
    for field in initializer.fields():
        if field.number == tensor.RAW_DATA_FIELD_NUMBER and field.size >= _SMALL:
            place = {"location": file, "offset": field.content, "length": field.size}
        else:
            tensor.MergeFromString(field.whole())
    for key, value in place.items():
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key=key, value=str(value))
