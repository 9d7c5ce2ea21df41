"""The call in JavaScript, as an ES module for Node."""

import json

from onnxbake.scripts.snippets.language import Language

_PROGRAM = """\
// npm install onnxruntime-node && node call.mjs
// $telemetry_note
process.env.ORT_DISABLE_TELEMETRY ??= "1";
const ort = await import("onnxruntime-node");

const session = await ort.InferenceSession.create($path);
const inputs = emptyInputs(session);
$body

// $empty_note
function emptyInputs(session) {
  const inputs = {};
  for (const { name, type, shape } of session.inputMetadata) {
    inputs[name] = new ort.Tensor(type, [], shape.map(() => 0));
  }
  return inputs;
}

$functions"""
_ONE_CALL = """\
const outputs = await session.run(inputs);
$printing"""
_STREAM = """\
for (;;) {
  $parameters
  const outputs = await session.run(inputs);
  process.stdout.write(textAt(outputs[$output], 0));
  // $paused_note
  if (outputs.finish_reason.data[0] !== 3n) break;
  for (const [name, empty] of Object.entries(emptyInputs(session))) {
    inputs[name] = outputs["next_" + name] ?? empty;
  }
}
console.log();"""
_PRINT_ROWS = """\
const columns = [$names].map((name) => outputs[name]);
for (let row = 0; row < columns[0].dims[0]; row++) {
  console.log(columns.map((column) => textAt(column, row)).join("\\t"));
}"""

_UTF8_TENSOR = """\
// Each row is UTF-8, padded with 0xFF.
function utf8(...texts) {
  const rows = texts.map((text) => new TextEncoder().encode(text));
  const width = Math.max(...rows.map((row) => row.length));
  const padded = new Uint8Array(rows.length * width).fill(255);
  rows.forEach((row, index) => padded.set(row, index * width));
  return new ort.Tensor("uint8", padded, [rows.length, width]);
}"""
_FLOAT_TENSOR = """\
async function floatsIn(path) {
  const { readFile } = await import("node:fs/promises");
  return new ort.Tensor("float32", new Float32Array(new Uint8Array(await readFile(path)).buffer));
}"""
_UTF8_AT = """\
// Returns the first text of a row, without its padding.
function textAt({ data, dims }, row) {
  const start = (row * data.length) / dims[0];
  const bytes = data.subarray(start, start + dims.at(-1)).filter((byte) => byte !== 255);
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}"""
_STRING_AT = """\
// Returns the first text of a row.
function textAt({ data, dims }, row) {
  return data[(row * data.length) / dims[0]];
}"""

call = Language(
    indent="",
    escape=lambda character: json.dumps(character)[1:-1],
    program=_PROGRAM,
    one_call=_ONE_CALL,
    stream=_STREAM,
    feeds={
        "UINT8": "inputs[$name] = utf8($values);",
        "STRING": 'inputs[$name] = new ort.Tensor("string", [$values]);',
        "INT64": 'inputs[$name] = new ort.Tensor("int64", [$values].map(BigInt));',
        "FLOAT": "inputs[$name] = await floatsIn($values);",
    },
    feeders={"UINT8": _UTF8_TENSOR, "FLOAT": _FLOAT_TENSOR},
    printers={"UINT8": _UTF8_AT, "STRING": _STRING_AT},
    print_numbers='console.log("[" + outputs[$output].data.join(", ") + "]");',
    print_rows=_PRINT_ROWS,
).call
