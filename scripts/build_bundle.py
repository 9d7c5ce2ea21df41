"""`python scripts/build_bundle.py MODEL -o FILE [options]`: the same as `onnxbake build`."""

import sys

from onnxbake.scripts.cli import main

if __name__ == "__main__":
    sys.exit(main(["build", *sys.argv[1:]]))
