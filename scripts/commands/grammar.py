"""Compile a regex, a JSON schema or tools to a grammar file, which every wrapper can feed."""

import argparse

from onnxbake.builders.writing import safe_files
from onnxbake.errors import InputError
from onnxbake.grammar.grammar import DEFAULT_MAX_DEPTH, Grammar
from onnxbake.grammar.schema_file import read_schema
from onnxbake.scripts.rows import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--json-schema", metavar="FILE", help="the output is JSON that fits it")
    source.add_argument("--regex", metavar="TEXT", help="the output matches it in full")
    source.add_argument("--tools", metavar="FILE", help="a JSON list of tools, for tool_grammar")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the file to write")
    parser.add_argument(
        "--max-depth",
        type=positive,
        metavar="N",
        help=f"the levels of a schema's recursion (default: {DEFAULT_MAX_DEPTH})",
    )


def execute(options: argparse.Namespace) -> int:
    target = safe_files.writable(options.output, InputError)
    if options.regex is not None:
        if options.max_depth:
            raise InputError("--max-depth is only for --json-schema and --tools: drop it")
        grammar = Grammar.from_regex(options.regex)
    else:
        source = options.json_schema if options.tools is None else options.tools
        schema = read_schema(source)
        if target.exists() and target.samefile(source):
            raise InputError(f"{options.output} is the schema itself: name another file with -o")
        compiler = Grammar.from_json_schema if options.tools is None else Grammar.from_tools
        grammar = compiler(schema, max_depth=options.max_depth or DEFAULT_MAX_DEPTH)
    with safe_files.as_write_error(target, InputError), safe_files.scratch(target) as new:
        grammar.write(new)
        safe_files.replace(target, new)
    print(f"Wrote {options.output}: {grammar.tensor.nbytes / 1e3:.0f} kB.")
    return 0
