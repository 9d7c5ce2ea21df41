"""Compare a bundle with transformers, on your texts or on some built-in ones."""

import argparse

from tqdm import tqdm

from onnxbake.bundle import Bundle
from onnxbake.errors import InputError
from onnxbake.scripts import rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="FILE")
    rows.add_arguments(parser)
    parser.add_argument("--model", help="a hub id or a folder (default: the bundle's source)")


def execute(options: argparse.Namespace) -> int:
    from onnxbake.builders.verify import verifier_for  # Slow to import.
    from onnxbake.builders.verify.comparison import Sample

    source, bundle = rows.Source(options), Bundle(options.bundle)
    own = list(source.rows(bundle.metadata["task"]))
    if bad := next((row for row in own if row.error), None):
        raise InputError(f"{bad.place}: {bad.error}")
    if options.input and not own:
        raise InputError(f"there is no text in {', '.join(options.input)}: check the input")
    if not own and (options.context is not None or options.context_file):
        raise InputError("there is a context but no question: give one")
    verifier = verifier_for(bundle, options.model)
    samples = [Sample(row.text, row.context or "") for row in own] or verifier.samples
    cases = verifier.cases()
    total, different = len(samples) * len(cases), 0
    for comparison in tqdm(verifier.compare(samples), total=total, leave=False, disable=None):
        if comparison.differences:
            different += 1
            tqdm.write(f"DIFFERENT ({comparison.case}): {comparison.text[:200]!r}")
            tqdm.write("\n".join(f"  {difference}" for difference in comparison.differences))
    for caveat in verifier.caveats():
        print(caveat)
    print(f"{total - different} of {total} results equal transformers ({', '.join(cases)}).")
    return int(different > 0)
