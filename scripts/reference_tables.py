"""Prints the docs' tables of parameters and bake options, from their declarations in the code.

Run it with `python -m onnxbake.scripts.reference_tables`. A test fails when a page no longer holds
its table.
"""

from onnxbake.builders.options import DECLARED
from onnxbake.graphs.parameters import Parameter
from onnxbake.graphs.tasks.generate.parameters import PARAMETERS, WIDER_IN_A_CALL

_TYPES = {"number": "float", "ids": "int64 `[n]`", "strings": "uint8 `[n, width]`"}


def parameter_table() -> str:
    rows = ["| Name | Type | Range | Default | Meaning |", "|---|---|---|---|---|"]
    return "\n".join([*rows, *map(_row, (PARAMETERS | WIDER_IN_A_CALL).values())])


def option_table() -> str:
    rows = ["| Flag | In Python | Meaning |", "|---|---|---|"]
    for option in DECLARED:
        flag = " ".join(filter(None, [option.spelling, option.metavar])).replace("|", r"\|")
        value = f"={not option.default}" if isinstance(option.default, bool) else ""
        rows.append(f"| `{flag}` | `{option.name}{value}` | {option.flag.help} |")
    return "\n".join(rows)


def _row(parameter: Parameter) -> str:
    default = "" if parameter.default in (None, -1, [-1], []) else str(parameter.default)
    kind = _TYPES.get(parameter.kind, "int64")
    return f"| `{parameter.name}` | {kind} | {parameter.allowed()} | {default} | {parameter.help} |"


if __name__ == "__main__":
    print(parameter_table(), option_table(), sep="\n\n")
