"""The bundles of earlier releases that run on every runtime, and their recorded cases."""

import json
import shutil

from tests.support import RELEASED

FOLDERS = [RELEASED / "format_1", RELEASED / "v0.2.0"]
FILES = {path.name: path for folder in FOLDERS for path in folder.glob("released-*")}
"""The bundles, their data files and the grammar files, by name."""


def recorded(name):
    """Returns the cases of all releases in their file of this name, such as cases.json."""
    files = [path for folder in FOLDERS for path in folder.glob(name)]
    return [case for path in files for case in json.loads(path.read_text())]


def copy_files(folder):
    for path in FILES.values():
        shutil.copy(path, folder)
