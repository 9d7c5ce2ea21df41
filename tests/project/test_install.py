"""Installed outside the checkout, with no torch, the package does the main job."""

import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.support import DATA, ROOT
from tests.support.oracle import Oracle

pytestmark = pytest.mark.install

ARTICLE = DATA / "article.txt"  # Lincoln at Gettysburg, 1863: public domain.
RAW_CALL = """
import sys, numpy as np, onnxruntime
session = onnxruntime.InferenceSession("t5.onnx")
print(session.run(["output"], {"text": np.array([open(sys.argv[1]).read()], object)})[0][0, 0])
"""


def run(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True)


def environment(folder, requirement):
    venv.create(folder, with_pip=True)
    run(folder / "bin" / "pip", "install", "--quiet", "--no-compile", requirement, cwd=folder)
    return folder / "bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run("git", *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository, cwd=folder)
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("bare"), "onnxruntime") / "python"


@pytest.fixture(scope="module")
def summary():
    oracle = Oracle("google-t5/t5-small")
    settings = dict(oracle.model.config.task_specific_params["summarization"])
    return oracle.generate(settings.pop("prefix") + ARTICLE.read_text(), **settings)[0][1]


def test_the_wheel_holds_every_module_and_no_benchmark(repository, wheel):
    """pyproject.toml lists the packages by name, so a new one is easily left out."""
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert not [name for name in packed if "benchmark" in name]

    expected = {"onnxbake/py.typed"}
    expected |= {f"onnxbake/{path.name}" for path in repository.glob("runtime/python/*.py")}
    for folder in ("builders", "graphs", "scripts"):
        modules = (repository / folder).rglob("*.py")
        expected |= {f"onnxbake/{path.relative_to(repository).as_posix()}" for path in modules}
    assert packed == expected


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_install_bake_and_summarize(repository, wheel, bare_python, summary, tmp_path, source):
    requirement = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    programs = environment(tmp_path / "venv", requirement)
    installed = {path.name for path in programs.parent.glob("lib/*/site-packages/*")}
    assert "onnxbake" in installed and not installed & {"torch", "builders", "graphs", "scripts"}

    command = programs / "onnxbake"
    options = ["--preset", "summarization", "--io", "text", "--expose", "none"]
    run(command, "build", "google-t5/t5-small", "-o", "t5.onnx", *options, cwd=tmp_path)
    whole_file = ["-i", ARTICLE, "--format", "whole"]
    assert run(command, "run", "t5.onnx", *whole_file, cwd=tmp_path) == summary + "\n"
    assert run(bare_python, "-c", RAW_CALL, ARTICLE, cwd=tmp_path) == summary + "\n"

    verify = subprocess.run([command, "verify", "t5.onnx"], cwd=tmp_path, capture_output=True)
    assert verify.returncode == 1 and b"this needs torch" in verify.stderr
