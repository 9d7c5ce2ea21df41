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

    own = list(rows.read_rows(options))
    if bad := next((row for row in own if row.error), None):
        raise InputError(f"{bad.place}: {bad.error}")
    if options.input and not own:
        raise InputError(f"there is no text in {', '.join(options.input)}: check the input")
    verifier = verifier_for(Bundle(options.bundle), options.model)
    texts = [row.text for row in own] or verifier.sample_texts
    cases = verifier.cases()
    total, different = len(texts) * len(cases), 0
    for comparison in tqdm(verifier.compare(texts), total=total, leave=False, disable=None):
        if comparison.differences:
            different += 1
            tqdm.write(f"DIFFERENT ({comparison.case}): {comparison.text[:200]!r}")
            tqdm.write("\n".join(f"  {difference}" for difference in comparison.differences))
    if "sampled" in cases:
        print("Samples are random: for those, only the input ids and the decoding are compared.")
    print(f"{total - different} of {total} results equal transformers ({', '.join(cases)}).")
    return int(different > 0)
