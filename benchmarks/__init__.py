"""The benchmarks, which are not installed. Run them from a clone, with `python -m benchmarks`.

Start with `__main__`, which lists them. Each module beside it is one benchmark, and prints
Markdown tables. They share three packages:

- `data` holds the models and the texts that they run on.
- `peers` puts bundles and the other libraries behind one interface.
- `harness` runs those in processes of their own, measures them and prints the results.
"""

import os

# Some peers load ONNX Runtime without our wrapper, which would otherwise set this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
