"""The raw ONNX Runtime call for a given bundle, with no wrapper. One file for each language."""

from onnxbake.scripts.snippets import java, python

CALLS = {
    "python": python.call,
    "java": java.call,
}
