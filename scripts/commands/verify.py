"""Compare a bundle with its source library, on your texts or WAV files, or on built-in ones."""

import argparse
from pathlib import Path

from onnxbake.builders.tasks.registry import task_of
from onnxbake.builders.tasks.task import Task
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError
from onnxbake.scripts import recordings, rows
from onnxbake.scripts.records.row import Row
from onnxbake.speech.audio import open_wav

_MIN_AGREEMENT = 0.5
"""A quantized bundle fails if it agrees with fp32 on less than this share of its choices."""

_MIN_CHOICES = 8
"""With fewer choices the share is not judged, since one near tie could fail a sound bundle."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="FILE")
    rows.add_arguments(parser)
    where = "a hub id or a folder (default: the bake's, if on the hub, here or beside FILE)"
    parser.add_argument("--model", help=where)
    parser.add_argument("--adapter", help=where)
    parser.add_argument("--tokenizer-from", metavar="MODEL", help=where)


def execute(options: argparse.Namespace) -> int:
    from importlib.metadata import version

    from tqdm import tqdm

    from onnxbake.builders.tasks.comparison import Sample
    from onnxbake.builders.verify import verifier_for  # Slow to import.

    source = rows.InputSource(options)
    bundle = Bundle(options.bundle)
    task = task_of(bundle)
    given = _texts(options, source, task) if task.text_inputs else _recordings(options, source)
    verifier = verifier_for(bundle, options.model, options.adapter, options.tokenizer_from)
    samples = [Sample(row.text, row.second or "") for row in given] or verifier.samples
    cases = verifier.cases()
    total = len(samples) * len(cases)
    comparisons = []
    for each in tqdm(verifier.compare(samples), total=total, leave=False, disable=None):
        comparisons.append(each)
        if differences := [*each.differences, *each.drift]:
            verdict = "DIFFERENT" if each.differences else "QUANTIZED"
            tqdm.write(f"{verdict} ({each.case}): {each.text[:200]!r}")
            tqdm.write("\n".join(f"  {difference}" for difference in differences))
    for caveat in verifier.caveats():
        print(caveat)
    equal = sum(not (each.differences or each.drift) for each in comparisons)
    library = bundle.metadata.get("static_library") or task.source_library
    print(f"{equal} of {total} results equal {library} ({', '.join(cases)}).")
    is_sound = _report_agreement(task, [it for each in comparisons for it in each.agreements])
    if (baked_by := bundle.metadata["versions"]["onnxbake"]) != version("onnxbake"):
        print(f"onnxbake {baked_by} baked this bundle. Bake it again for all fixes and checks.")
    return int(not is_sound or any(each.differences for each in comparisons))


def _texts(options: argparse.Namespace, source: rows.InputSource, task: Task) -> list[Row]:
    given = [row for row in source.read(task) if not row.is_skipped]
    if bad := next((row for row in given if row.error), None):
        raise InputError(f"{bad.place}: {bad.error}")
    if options.input and not given:
        raise InputError(f"there is no text in {', '.join(options.input)}: check the input")
    if not given and source.second and source.second.is_shared:
        first, second = task.text_inputs
        raise InputError(f"there is a {second} but no {first}: give one")
    return given


def _recordings(options: argparse.Namespace, source: rows.InputSource) -> list[Row]:
    """Each row has a path. A bad file is refused here, before the source library is loaded."""
    for file in source.files:
        file.close()
    paths = recordings.paths(options)
    for path in paths:
        open_wav(Path(path))
    return [Row(path, path) for path in paths]


def _report_agreement(task: Task, agreements: list[bool]) -> bool:
    """Prints the share of choices on which fp32 agrees, and returns whether it is high enough."""
    if not agreements:
        return True
    share = sum(agreements) / len(agreements)
    print(f"{share:.1%} of {len(agreements)} {task.agreement}.")
    if is_broken := share < _MIN_AGREEMENT and len(agreements) >= _MIN_CHOICES:
        print("That is too few: check --model, or bake with a higher --precision.")
    return not is_broken
