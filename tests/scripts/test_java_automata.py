from pathlib import Path

from onnxbake.scripts.java_automata import java_automata

RESOURCE = Path(__file__).parents[2] / "runtime/java/src/main/resources/onnxbake/automata.txt"


def test_javas_resource_is_what_the_compiler_gives_today():
    stale = set(java_automata().splitlines()) ^ set(RESOURCE.read_text().splitlines())
    names = sorted({line.partition("\t")[0] for line in stale})
    assert not names, f"run python -m onnxbake.scripts.java_automata > {RESOURCE}"
