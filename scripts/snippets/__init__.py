"""The raw ONNX Runtime call for a given bundle, with no wrapper. One file for each language."""

from onnxbake.scripts.snippets import java, js, python

CALLS = {
    "python": python.call,
    "java": java.call,
    "js": js.call,
}
