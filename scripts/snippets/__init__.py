"""The programs that `onnxbake inspect` prints, which call a bundle with ONNX Runtime alone.

There is one module for each language, whose `call` returns the program's text. Start with `python`,
the shortest. `example` chooses the outputs that they all print. `c`, `go` and `rust` hold only
templates, which `compiled` fills.
"""

from onnxbake.scripts.snippets import c, go, java, js, python, rust

CALLS = {
    "python": python.call,
    "java": java.call,
    "js": js.call,
    "c": c.call,
    "go": go.call,
    "rust": rust.call,
}
