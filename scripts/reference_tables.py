"""Print the table of parameters for docs/bundle.md."""

from onnxbake.graphs.parameters import PARAMETERS, Parameter

_TYPES = {"number": "float", "ids": "int64 `[n]`", "strings": "uint8 `[n, width]`"}


def parameter_table() -> str:
    rows = ["| Name | Type | Range | Default | Meaning |", "|---|---|---|---|---|"]
    return "\n".join(rows + [_row(parameter) for parameter in PARAMETERS.values()])


def _row(parameter: Parameter) -> str:
    default = "" if parameter.default in (None, -1, [-1], []) else str(parameter.default)
    kind = _TYPES.get(parameter.kind, "int64")
    return f"| `{parameter.name}` | {kind} | {parameter.allowed()} | {default} | {parameter.help} |"


if __name__ == "__main__":
    print(parameter_table())
