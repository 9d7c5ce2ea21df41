"""Importing this turns off the telemetry that ONNX Runtime's official builds send by default.

The runtime reads the variable once, when it is imported, so the package imports this module first.
If a program has imported the runtime before, only the call below takes effect. To keep telemetry
on, a program sets the variable to 0.
"""

import os

_VARIABLE = "ORT_DISABLE_TELEMETRY"

if os.environ.get(_VARIABLE) != "0":
    os.environ[_VARIABLE] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
