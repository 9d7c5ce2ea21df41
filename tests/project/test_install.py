"""The packages of `make dist` install into empty projects, where the docs' examples then run."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import DATA, ROOT
from tests.support.oracle import Oracle

pytestmark = pytest.mark.install

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
JARS = {
    "onnxbake": "onnxbake",
    "onnxbake-langchain4j": "onnxbake.langchain4j",
    "onnxbake-spring-ai": "onnxbake.springai",
}
UV = Path(sys.executable).with_name("uv")  # It stands in for pip, which takes ten times as long.
ARTICLE = DATA / "article.txt"  # Lincoln at Gettysburg, 1863: public domain.
RAW_CALL = """
import sys, numpy as np, onnxruntime
session = onnxruntime.InferenceSession("t5.onnx")
print(session.run(["output"], {"text": np.array([open(sys.argv[1]).read()], object)})[0][0, 0])
"""


def run(*command, cwd, **variables):
    environment = os.environ | {"UV_NATIVE_TLS": "1"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, text=True, stdout=subprocess.PIPE)
    assert done.returncode == 0, done.stdout
    return done.stdout


def blocks(page, heading):
    """The language and the code of each example under a heading, up to the next of its level."""
    section = (ROOT / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)


class Reader:
    """Follows the docs, with a Python environment and a Maven repository that start empty."""

    def __init__(self, clone, home):
        self.clone, self.programs = clone, home / "venv" / "bin"
        run(UV, "venv", "--quiet", "--python", sys.executable, "venv", cwd=home)
        self.variables = {
            "PATH": f"{self.programs}:{os.environ['PATH']}",
            "VIRTUAL_ENV": str(home / "venv"),
            "MAVEN_OPTS": f"-Dmaven.repo.local={home / 'maven'} -XX:TieredStopAtLevel=1",
            "ONNXRUNTIME_NODE_INSTALL": "skip",  # It would download the CUDA provider.
        }

    def follow(self, examples, project):
        """Saves or runs each example, and checks that all that follows `prints:` is printed."""
        names = {"xml": "pom.xml", "java": "src/main/java/Main.java", "js": "main.mjs"}
        printed, expected = "", []
        for language, code in examples:
            code = code.replace("/path/to/onnxbake", str(self.clone))
            expected += re.findall(r"(?:#|//) prints: (.*)", code)
            if language in names:
                (project / names[language]).parent.mkdir(parents=True, exist_ok=True)
                (project / names[language]).write_text(code)
            else:
                script = re.sub(r"^pip ", f"{UV} pip ", code, flags=re.MULTILINE)
                command = {"sh": ["sh", "-ec"], "python": [self.programs / "python", "-c"]}
                printed += run(*command[language], script, cwd=project, **self.variables)
        lines = re.sub(r"\x1b\[0m", "", printed).splitlines()  # Maven resets the colours.
        assert expected and [line for line in expected if line not in lines] == [], printed


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree, committed to a repository of its own, after `make dist`."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run("git", *arguments, cwd=folder)
    run("make", "dist", f"PYTHON={sys.executable}", cwd=folder, MAKEFLAGS="")
    return folder


@pytest.fixture(scope="module")
def reader(clone, tmp_path_factory):
    return Reader(clone, tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="module")
def baked(reader, tmp_path_factory):
    """The folder in which the reader has installed the wheel, and baked chat.onnx."""
    folder = tmp_path_factory.mktemp("baked")
    reader.follow(blocks("README.md", "Bake a model"), folder)
    return folder


@pytest.fixture
def project(baked, tmp_path):
    (tmp_path / "chat.onnx").symlink_to(baked / "chat.onnx")
    return tmp_path


@pytest.mark.parametrize("language", ["Java", "Python", "JavaScript"])
def test_the_readme_alone_leads_to_an_answer(reader, project, language):
    reader.follow(blocks("README.md", f"Call it from {language}"), project)


@pytest.mark.parametrize("framework", ["LangChain4j", "Spring AI"])
def test_an_adapter_works_in_the_readmes_project(reader, project, framework):
    (_, pom), _, command = blocks("README.md", "Call it from Java")
    (_, dependencies), program, *_ = blocks("docs/frameworks.md", framework)
    pom = re.sub("<dependency>.*</dependency>", dependencies, pom, flags=re.DOTALL)
    reader.follow([("xml", pom), program, command], project)


def test_dist_holds_each_package_at_one_version(clone):
    assert {path.name for path in (clone / "dist").glob("[!.]*")} == {
        "maven",
        f"onnxbake-{VERSION}-py3-none-any.whl",
        f"onnxbake-{VERSION}.tar.gz",
        f"onnxbake-{VERSION}.tgz",
    }
    assert {path.name for path in clone.glob("dist/maven/**/*.jar")} == {
        f"{name}-{VERSION}{kind}.jar" for name in JARS for kind in ("", "-sources", "-javadoc")
    }
    with tarfile.open(clone / "dist" / f"onnxbake-{VERSION}.tgz") as archive:
        assert {"package/LICENSE", "package/build/src/index.d.ts"} <= set(archive.getnames())


@pytest.mark.parametrize("name", JARS)
def test_a_jar_has_what_maven_central_demands(clone, name):
    stem = clone / "dist/maven/onnxbake" / name / VERSION / f"{name}-{VERSION}"
    pom = ElementTree.parse(f"{stem}.pom")
    required = ["name", "description", "url", "licenses/license/url", "developers/developer/name"]
    required += ["scm/connection", "scm/developerConnection", "scm/url"]
    found = {path: pom.findtext("{*}" + path.replace("/", "/{*}"), "$") for path in required}
    assert [path for path, text in found.items() if "$" in text] == []
    assert pom.find("{*}parent") is None
    with zipfile.ZipFile(f"{stem}.jar") as jar:
        manifest = jar.read("META-INF/MANIFEST.MF").decode().splitlines()
    assert f"Automatic-Module-Name: {JARS[name]}" in manifest
    if name == "onnxbake":
        assert [it.text for it in pom.findall(".//{*}dependency/{*}artifactId")] == ["onnxruntime"]


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_each_source_installs_every_module_and_nothing_else(clone, tmp_path, source):
    """pyproject.toml lists the packages by name, so a new one is easily left out."""
    requirement = {
        "wheel": f"dist/onnxbake-{VERSION}-py3-none-any.whl",
        "sdist": f"dist/onnxbake-{VERSION}.tar.gz",
        "git": f"git+{clone.as_uri()}",
    }[source]
    options = ["--quiet", "--no-deps", "--python", sys.executable, "--target", tmp_path]
    run(UV, "pip", "install", *options, requirement, cwd=clone)

    def modules(folder):
        return {path.relative_to(folder).as_posix() for path in folder.rglob("*.py")}

    expected = modules(clone / "runtime/python")
    for folder in ("builders", "graphs", "scripts"):
        expected |= {f"{folder}/{name}" for name in modules(clone / folder)}
    assert modules(tmp_path) == {f"onnxbake/{name}" for name in expected}
    assert (tmp_path / "onnxbake/py.typed").exists()


@pytest.mark.usefixtures("baked")
def test_a_bake_needs_no_torch_and_its_file_only_onnxruntime(reader, tmp_path):
    oracle = Oracle("google-t5/t5-small")
    settings = dict(oracle.model.config.task_specific_params["summarization"])
    summary = oracle.generate(settings.pop("prefix") + ARTICLE.read_text(), **settings)[0][1]

    command = reader.programs / "onnxbake"
    options = ["--preset", "summarization", "--io", "text", "--expose", "none"]
    run(command, "build", "google-t5/t5-small", "-o", "t5.onnx", *options, cwd=tmp_path)
    whole_file = ["-i", ARTICLE, "--format", "whole"]
    assert run(command, "run", "t5.onnx", *whole_file, cwd=tmp_path) == summary + "\n"
    bare = [UV, "run", "--quiet", "--isolated", "--no-project", "--with", "onnxruntime", "python"]
    assert run(*bare, "-c", RAW_CALL, ARTICLE, cwd=tmp_path) == summary + "\n"

    verify = subprocess.run([command, "verify", "t5.onnx"], cwd=tmp_path, capture_output=True)
    assert verify.returncode == 1 and b"this needs torch" in verify.stderr
