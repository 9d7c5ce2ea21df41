"""Messages for the person who runs a command."""

import sys

from tqdm import tqdm


def report(message: str) -> None:
    """Print a line on standard error without breaking a progress bar."""
    tqdm.write(f"onnxbake: {message}", sys.stderr)
