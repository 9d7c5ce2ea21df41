"""The README's examples run as written, and the reference is current."""

import os
import re
import subprocess
import sys
from pathlib import Path

from onnxbake.scripts.reference_tables import parameter_table
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readme_examples_print_what_they_say(tmp_path):
    """All but `make` and `pip` lines, which .ci/run and test_install.py run."""
    blocks = re.findall(r"```(sh|python)\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    checked = 0
    for language, code in blocks:
        script = re.sub(r"^(make|pip) .*", "", code, flags=re.MULTILINE)
        command = ["sh", "-ec", script] if language == "sh" else [sys.executable, "-c", script]
        printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        for expected in re.findall(r"# prints: (.*)", script):
            assert expected in printed.splitlines()
            checked += 1
    assert checked >= 3


def test_the_table_of_parameters_is_current():
    assert parameter_table() in (ROOT / "docs" / "bundle.md").read_text()


def test_links_lead_to_files():
    links = [
        (p, link) for p in PAGES for link in re.findall(r"\]\((?!http|#)([^)#]+)", p.read_text())
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []
