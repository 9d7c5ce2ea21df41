"""The oldest versions that pyproject.toml allows are the ones that `make test-oldest` runs on."""

import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIREMENTS = [
    Requirement(line)
    for lines in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
    for line in lines
]
TOO_LARGE_TO_INSTALL_TWICE = {"pyspark", "torch"}
NOT_INSTALLED = TOO_LARGE_TO_INSTALL_TWICE | {"sentence-transformers", "model2vec"}
"""These two need transformers 5, or the client of the hub that only it works with."""


def floors(requirement):
    return [Version(bound.version) for bound in requirement.specifier if bound.operator == ">="]


def test_every_dependency_has_a_floor():
    assert [requirement.name for requirement in REQUIREMENTS if not floors(requirement)] == []


@pytest.mark.floors
@pytest.mark.parametrize(
    "requirement",
    [each for each in REQUIREMENTS if each.name not in NOT_INSTALLED],
    ids=str,
)
def test_the_installed_version_is_the_floor(requirement):
    """The installer takes a later one if the floor is yanked, or another package rules it out."""
    assert [Version(metadata.version(requirement.name))] == floors(requirement)
