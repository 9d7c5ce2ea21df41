"""Times one short query in Java, with a bundle and with a plain export behind DJL's tokenizer."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.peers.embedders import BUNDLE_FILE, ONNX_FILE

_PROGRAM = Path(__file__).parent / "java" / "ShortQuery.java"
_LIBRARY = Path(__file__).parents[2] / "runtime" / "java"
_PEER_JARS = Path(__file__).parents[2] / "build" / "benchmark-jars"
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def build_classpath() -> str:
    """Compiles the Java library, and fetches the jars that it and the peer need."""
    make = ["make", "--silent", "classpath", "MAVEN_FLAGS=--quiet"]
    fetch = ["mvn", "-B", "--quiet", _COPY_DEPENDENCIES, f"-DoutputDirectory={_PEER_JARS}"]
    for command, folder in ((make, _LIBRARY), (fetch, _PROGRAM.parent)):
        subprocess.check_call(command, cwd=folder, stdout=sys.stderr)
    entries = _LIBRARY / "target/classes", _LIBRARY / "target/dependency/*", _PEER_JARS / "*"
    return os.pathsep.join(map(str, entries))


def time_queries(
    classpath: str, export: Path, bundle: Path, queries: Sequence[str], threads: int, repeats: int
) -> tuple[list[float], list[float]]:
    """Returns the milliseconds of each repeat, for the folders `export` and `bundle`."""
    files = bundle / BUNDLE_FILE, export / ONNX_FILE, export / "tokenizer.json"
    arguments = map(str, (_PROGRAM, *files, threads, repeats, *queries))
    quiet = "-Dslf4j.internal.verbosity=ERROR"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "DJL_OFFLINE": "true"}
    output = subprocess.check_output(["java", quiet, "-cp", classpath, *arguments], env=environment)
    times = list(map(float, output.split()))
    return times[0::2], times[1::2]
