"""Text in and text out of one ONNX file: `bake` makes a bundle, and `Bundle` runs it.

The modules in this folder are the Python wrapper, which needs only onnxruntime and numpy. Start
with `bundle`. `opening` checks and loads a file, `calling` runs its graph, and `chat` has streams
and conversations. `speech` transcribes, `spark` runs a bundle on a DataFrame, and `grammar`
compiles a regex or a schema.

The other subpackages make bundles: `builders` reads checkpoints and writes files, `graphs` builds
the ONNX graphs, and `scripts` is the command line.
"""

from typing import TYPE_CHECKING

from onnxbake import telemetry  # noqa: F401 (it must come before ONNX Runtime is imported)
from onnxbake.bundle import Bundle
from onnxbake.calling.cancellation import Cancellation
from onnxbake.calling.encoder_outputs import Classification, Entity
from onnxbake.calling.outputs import Answer, Response, Result, ToolCall
from onnxbake.chat.conversation import Conversation
from onnxbake.chat.stream import Stream
from onnxbake.errors import (
    BakeError,
    BundleError,
    CancelledError,
    IncompleteAnswerError,
    InputError,
    OnnxbakeError,
    TruncationWarning,
)
from onnxbake.grammar.grammar import Grammar
from onnxbake.speech.segment_stream import SegmentStream
from onnxbake.speech.transcript import Segment, Transcript

if TYPE_CHECKING:
    from onnxbake.builders.bake import bake

__all__ = [
    "Answer",
    "BakeError",
    "Bundle",
    "BundleError",
    "Cancellation",
    "CancelledError",
    "Classification",
    "Conversation",
    "Entity",
    "Grammar",
    "IncompleteAnswerError",
    "InputError",
    "OnnxbakeError",
    "Response",
    "Result",
    "Segment",
    "SegmentStream",
    "Stream",
    "ToolCall",
    "Transcript",
    "TruncationWarning",
    "bake",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Import `bake` on first use: running a bundle needs only onnxruntime and numpy."""
        if name != "bake":
            raise AttributeError(f"module 'onnxbake' has no attribute {name!r}")
        from onnxbake.builders.bake import bake

        return bake
