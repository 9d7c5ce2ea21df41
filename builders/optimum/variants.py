"""Chooses which ONNX files of a folder to bake.

A folder may hold several exports of one model, called variants. A file's name gives its role and
its variant: `onnx/decoder_model_merged_q4f16.onnx` is the merged decoder of the variant `q4f16`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from onnxbake.errors import BakeError
from onnxbake.opening.data_file import peek

DEFAULT = "default"
"""The variant whose files have no suffix."""

_ENCODER = "encoder_model"
_DECODER = "decoder_model"
_DECODER_WITH_PAST = "decoder_with_past_model"
_MERGED = "decoder_model_merged"
_MODEL = "model"
_FILE = re.compile(
    r"(onnx/|)"  # The folder.
    rf"({_ENCODER}|{_MERGED}|{_DECODER}|{_DECODER_WITH_PAST}|{_MODEL})"  # The role.
    r"(?:[_.-]([^/]+))?\.onnx"  # The variant.
)


class Files(NamedTuple):
    """The files of the chosen variant that a bake reads."""

    variant: str
    encoder: str | None
    decoders: list[str]
    """One file, or for a split decoder, that of the first step and that of the later steps."""


def variants(files: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return `{variant: {role: file}}` for the files that belong to an export.

    A variant that is both at the top and under `onnx/` is named with its folder, as `./q4` and
    `onnx/q4`.
    """
    found: dict[tuple[str, str], dict[str, str]] = {}
    for match in filter(None, map(_FILE.fullmatch, sorted(files))):
        folder, role, suffix = match.groups()
        found.setdefault((suffix or DEFAULT, folder or "./"), {})[role] = match.string
    counts = Counter(name for name, _ in found)
    return {
        name if counts[name] == 1 else folder + name: roles
        for (name, folder), roles in sorted(found.items())
    }


def choose(
    source: str, choices: Mapping[str, Mapping[str, str]], variant: str | None, has_encoder: bool
) -> Files:
    """Return the files of `variant`. Without one, take the only variant, or else the default.

    `choices` comes from `variants`, and `source` names the checkpoint in error messages.
    """
    if not choices:
        where = "no model.onnx or decoder_model.onnx, at its top or under onnx/"
        raise BakeError(f"{source} has {where}: drop --variant")
    name = variant or (next(iter(choices)) if len(choices) == 1 else DEFAULT)
    if name not in choices:
        several = variant is None or f"./{variant}" in choices
        problem = "has several exports" if several else f"has no variant {variant}"
        raise BakeError(f"{source} {problem}: give --variant one of {', '.join(choices)}")
    roles = choices[name]
    has_encoder = has_encoder or _ENCODER in roles
    # The sets of files that make a whole decoder, in order of preference.
    layouts = [[_MERGED], [_DECODER, _DECODER_WITH_PAST], [_DECODER]]
    if not has_encoder:
        layouts.insert(0, [_MODEL])
    layout = next((each for each in layouts if roles.keys() >= set(each)), None)
    if layout is None or (has_encoder and _ENCODER not in roles):
        missing = f"{_ENCODER if layout else _DECODER} file beside {next(iter(roles.values()))}"
        cure = "copy the whole export, or export it again without --monolith"
        raise BakeError(f"{source} has no {missing}: {cure}")
    return Files(name, roles.get(_ENCODER), [roles[role] for role in layout])


def refuse_overwriting(folder: Path, target: Path) -> None:
    """Refuse a `target` that is a file of the export in `folder`.

    This is an easy mistake, since `model.onnx` is also a likely name for a bundle. An earlier
    bundle of that name may be replaced.
    """
    inside = target.is_relative_to(folder) and target.exists()
    if inside and _FILE.fullmatch(target.relative_to(folder).as_posix()) and not peek(target):
        raise BakeError(f"{target} is a part of the export: name another file to write")
