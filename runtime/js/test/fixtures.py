"""Makes what the JavaScript tests need beside the shared cases: `fixtures.py CASES FOLDER`.

FOLDER gets four bundles: one with a data file, one whose output is only a string tensor, one with
other defaults, and a large one for the tests that run out of memory. It also gets printed.json,
with the calls that `onnxbake inspect` prints.
"""

import contextlib
import io
import json
import sys
from pathlib import Path
from unittest import mock

import onnx
import onnx_ir as ir

import onnxbake
from onnxbake.builders.writing import save
from onnxbake.scripts.cli import main as command


def with_data_file(source: Path, target: Path) -> None:
    """Save the bundle again as if it were too large, which is faster than baking one."""
    model, metadata = ir.load(source), onnxbake.Bundle(source).metadata
    with (
        mock.patch.object(save, "_ONE_FILE_LIMIT", 0),
        mock.patch.object(save.onnx_file, "finish", lambda _: model),
        mock.patch.object(save.onnx_file, "serialize", ir.to_proto),
    ):
        save.save(model.graph, metadata, target, lambda _: None)


def with_string_output(source: Path, target: Path) -> None:
    model = onnx.load(source)
    model.graph.output.remove(next(v for v in model.graph.output if v.name == "output_utf8"))
    onnx.save(model, target)


def with_other_defaults(source: Path, target: Path) -> None:
    """Only the metadata changes, which is all that the demo page reads to show the defaults."""
    model = onnx.load(source)
    entry = next(entry for entry in model.metadata_props if entry.key == "onnxbake")
    metadata = json.loads(entry.value)
    del metadata["defaults"]["max_new_tokens"]
    metadata["defaults"] |= {"max_length": 20, "min_length": 10, "stop": ["\n", ", "]}
    metadata["defaults"] |= {"do_sample": 1, "temperature": 0.5, "seed": -1}
    metadata["defaults"] |= {"num_beams": 4, "length_penalty": -1.0}
    entry.value = json.dumps(metadata)
    onnx.save(model, target)


def enlarged(source: Path, target: Path) -> None:
    """Copy the bundle with a `doc_string` of 256 MiB, which is a hole in a sparse file."""
    with target.open("wb") as file:
        file.write(b"\x32\x80\x80\x80\x80\x01")
        file.seek(2**28, io.SEEK_CUR)
        file.write(source.read_bytes())


def printed_call(bundle: Path, language: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        command(["inspect", str(bundle), "--call", "--language", language])
    return printed.getvalue()


def call_and_output(bundle: Path) -> dict[str, str]:
    """The call that `onnxbake inspect` prints in JavaScript, and the output of its Python twin."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(printed_call(bundle, "python"), {})
    return {"name": bundle.name, "call": printed_call(bundle, "js"), "output": output.getvalue()}


def main(cases: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with_data_file(cases / "answers.onnx", folder / "a pair #1.onnx")
    with_string_output(cases / "t5.onnx", folder / "strings.onnx")
    with_other_defaults(cases / "t5.onnx", folder / "defaults.onnx")
    enlarged(cases / "t5.onnx", folder / "large.onnx")
    names = ("t5", "answers", "tokens", "chat-portable", "entities", "whisper")
    calls = [call_and_output(cases / f"{name}.onnx") for name in names]
    (folder / "printed.json").write_text(json.dumps(calls))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
