"""Choosing among the ONNX files of a folder: `onnx/model_q4f16.onnx` is of the variant `q4f16`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from onnxbake.data_file import peek
from onnxbake.errors import BakeError

DEFAULT = "default"
"""The variant whose files have no suffix."""

_ENCODER, _FIRST, _LATER = "encoder_model", "decoder_model", "decoder_with_past_model"
_MERGED, _WHOLE = "decoder_model_merged", "model"
_FILE = re.compile(
    rf"(onnx/|)({_ENCODER}|{_MERGED}|{_FIRST}|{_LATER}|{_WHOLE})(?:[_.-]([^/]+))?\.onnx"
)


class Files(NamedTuple):
    """Those that a bake reads."""

    variant: str
    encoder: str | None
    decoders: list[str]
    """One, or the first and the later one of a split decoder."""


def variants(files: Iterable[str]) -> dict[str, dict[str, str]]:
    """Each variant's files, by role. One that is in two folders is named with its folder."""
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
    if not choices:
        where = "no model.onnx or decoder_model.onnx, at its top or under onnx/"
        raise BakeError(f"{source} has {where}: drop --variant")
    name = variant or (next(iter(choices)) if len(choices) == 1 else DEFAULT)
    if name not in choices:
        several = variant is None or f"./{variant}" in choices
        problem = "has several exports" if several else f"has no variant {variant}"
        raise BakeError(f"{source} {problem}: give --variant one of {', '.join(choices)}")
    roles = choices[name]
    layouts = [[_MERGED], [_FIRST, _LATER], [_FIRST]]
    if not (has_encoder := has_encoder or _ENCODER in roles):
        layouts.insert(0, [_WHOLE])
    layout = next((each for each in layouts if roles.keys() >= set(each)), None)
    if layout is None or (has_encoder and _ENCODER not in roles):
        missing = f"{_ENCODER if layout else _FIRST} file beside {next(iter(roles.values()))}"
        cure = "copy the whole export, or export it again without --monolith"
        raise BakeError(f"{source} has no {missing}: {cure}")
    return Files(name, roles.get(_ENCODER), [roles[role] for role in layout])


def refuse_overwriting(folder: Path, target: Path) -> None:
    """`model.onnx` is a likely name for a bundle, too."""
    inside = target.is_relative_to(folder) and target.exists()
    if inside and _FILE.fullmatch(target.relative_to(folder).as_posix()) and not peek(target):
        raise BakeError(f"{target} is a part of the export: name another file to write")
