"""The docs' tables, links and paths are current. test_install.py runs their examples."""

import re

from onnxbake.scripts.reference_tables import option_table, parameter_table
from tests.support import ROOT

README = ROOT / "README.md"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

SOURCE_PATH = re.compile(
    r"(?<![\w./-])(?:builders|graphs|scripts|runtime|benchmarks|tests)/[\w./-]*"
)


def prose(page):
    """The page without its fenced code, in which `#` starts no heading and `](` no link."""
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    """The file and the anchor of each link within the repository. The anchor may be empty."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name if name else page), anchor


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_table_of_parameters_is_current():
    assert parameter_table() in (ROOT / "docs" / "bundle.md").read_text()


def test_the_table_of_build_options_is_current():
    assert option_table() in (ROOT / "docs" / "usage.md").read_text()


def test_links_lead_to_files():
    targets = [(page.name, file) for page in PAGES for file, _ in links(page)]
    assert targets
    assert [(page, file) for page, file in targets if not file.exists()] == []


def test_links_with_anchors_lead_to_headings():
    targets = [
        (page.name, file, anchor) for page in PAGES for file, anchor in links(page) if anchor
    ]
    assert targets
    assert [(page, anchor) for page, file, anchor in targets if anchor not in anchors(file)] == []


def test_paths_in_backticks_exist():
    """This includes a path inside a command, as in `pytest tests/runtime`."""
    paths = [
        (page.name, path)
        for page in PAGES
        for code in re.findall(r"`([^`]+)`", prose(page))
        for path in SOURCE_PATH.findall(code)
    ]
    assert paths
    assert [(page, path) for page, path in paths if not (ROOT / path).exists()] == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links(README)}
    assert [page.name for page in PAGES if page != README and page not in linked] == []
