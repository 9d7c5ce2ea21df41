"""Telling a training tool's own records from the settings that a later library may act on."""

import re

_RECORD = re.compile(
    r"(^|_)(unsloth|axolotl|llama_?factory|trl|swift|autotrain|torchtune|mlx|wandb|mlflow"
    r"|version|name|author|description|notes?|comments?|license|tags|metadata|created|timestamp"
    r"|training|trainer|trained|dataset|optimizer|checkpointing|epochs?|lr)(_|$)"
)


def is_record(key: str) -> bool:
    """Whether a key that no library reads is named for a tool, or for the facts of a run."""
    return bool(_RECORD.search(key.lower()))


def is_later(version: object, reviewed: tuple[int, int]) -> bool:
    """Whether a file states a version of its library above the one whose keys were reviewed."""
    found = re.match(r"(\d+)\.(\d+)", str(version))
    return found is not None and (int(found[1]), int(found[2])) > reviewed
