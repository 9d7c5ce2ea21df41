"""The call in Python, as a script."""

from onnxbake.scripts.snippets.language import Language

_PROGRAM = """\
import os

# $telemetry_note
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

def empty_inputs(session):
    # $empty_note
    inputs = {}
    for item in session.get_inputs():
        kind = item.type.removeprefix("tensor(").removesuffix(")")
        dtype = {"string": object, "float": np.float32}.get(kind, kind)
        inputs[item.name] = np.empty([0] * len(item.shape), dtype)
    return inputs

$functions

path = $path
session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
names = [item.name for item in session.get_outputs()]
inputs = empty_inputs(session)
$body"""
_ONE_CALL = """\
outputs = dict(zip(names, session.run(names, inputs)))
$printing"""
_STREAM = """\
while True:
    $parameters
    outputs = dict(zip(names, session.run(names, inputs)))
    print(text_at(outputs[$output], 0), end="", flush=True)
    # $paused_note
    if outputs["finish_reason"][0, 0] != 3:
        break
    empty = empty_inputs(session)
    inputs = {name: outputs.get(f"next_{name}", empty[name]) for name in empty}
print()"""
_PRINT_ROWS = r"""columns = [outputs[name] for name in [$names]]
for row in range(len(columns[0])):
    print(*(text_at(column, row) for column in columns), sep="\t")"""

_UTF8_TENSOR = r"""def utf8(*rows):
    width = max(len(row.encode()) for row in rows)
    return np.array([list(row.encode().ljust(width, b"\xff")) for row in rows], np.uint8)"""
_UTF8_AT = r"""def text_at(output, row):
    return output[row].tobytes()[: output.shape[-1]].rstrip(b"\xff").decode()"""
_STRING_AT = """\
def text_at(output, row):
    return output.reshape(len(output), -1)[row, 0]"""

call = Language(
    indent="",
    comment="#",
    prefers_bytes=False,
    escape=lambda character: ascii(character)[1:-1],
    program=_PROGRAM,
    one_call=_ONE_CALL,
    stream=_STREAM,
    feeds={
        "UINT8": "inputs[$name] = utf8($values)",
        "STRING": "inputs[$name] = np.array([$values], object)",
        "INT64": "inputs[$name] = np.array([$values], np.int64)",
        "FLOAT": "inputs[$name] = np.fromfile($values, np.float32)",
    },
    feeders={"UINT8": _UTF8_TENSOR},
    printers={"UINT8": _UTF8_AT, "STRING": _STRING_AT},
    print_numbers="print(outputs[$output][0].tolist())",
    print_rows=_PRINT_ROWS,
).call
