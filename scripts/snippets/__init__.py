"""The programs that `onnxbake inspect` prints, which call a bundle with ONNX Runtime alone.

Start with `language`, which chooses what a program feeds and prints. Each other module holds the
templates of one language, and its `call` returns the program's text.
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
