"""The programs that `onnxbake inspect` prints, which call a bundle with ONNX Runtime alone.

There is one module for each language, whose `call` returns the program's text. Start with `python`,
the shortest. `example` chooses the outputs that they all print.
"""

from onnxbake.scripts.snippets import java, js, python

CALLS = {
    "python": python.call,
    "java": java.call,
    "js": js.call,
}
