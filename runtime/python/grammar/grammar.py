"""`Grammar`: a compiled regex, JSON schema or list of choices."""

import json
import os
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from onnxbake.errors import InputError
from onnxbake.grammar.language import Language, either, literal
from onnxbake.grammar.regex import regex_language
from onnxbake.grammar.size import MAX_STATES, limited_work
from onnxbake.grammar.tensor import SIGNATURE, GrammarTensor, accepts, compile_language
from onnxbake.grammar.tools import calls_language, tools_as_json

DEFAULT_MAX_DEPTH = 4

_FILE_TYPE = np.dtype("<i4")
_MAX_FILE_BYTES = (MAX_STATES + 2) * 257 * _FILE_TYPE.itemsize


class Grammar:
    """The texts that an output may be, as an automaton over bytes. It fits every model.

    Pass it as `grammar=` to a bundle that was baked `--with grammar`.
    """

    tensor: GrammarTensor
    """What is fed to the graph's input `grammar`."""

    def __init__(self, tensor: GrammarTensor) -> None:
        self.tensor = tensor

    @staticmethod
    def from_regex(pattern: str) -> "Grammar":
        """Returns the grammar of the texts for which `re.fullmatch(pattern, text)` matches."""
        if not isinstance(pattern, str):
            raise InputError(f"regex must be a str, not {type(pattern).__name__}")
        return _of_regex(pattern)

    @staticmethod
    def from_json_schema(schema: Any, *, max_depth: int = DEFAULT_MAX_DEPTH) -> "Grammar":
        """Returns the grammar of a schema, which is a dict or a Pydantic class.

        Recursive schemas, and values of any type, may be nested to `max_depth` levels, or to fewer
        with a warning if the grammar would be too large.
        """
        if hasattr(schema, "model_json_schema"):
            # Only a caller who has such a class has Pydantic.
            from onnxbake.grammar.schema.pydantic_class import schema_of

            schema = schema_of(schema)
        if not isinstance(schema, dict | bool):
            kind = type(schema).__name__
            raise InputError(f"json_schema must be a dict or a Pydantic class, not {kind}")
        if not isinstance(max_depth, int) or max_depth < 1:
            raise InputError(f"max_depth must be at least 1, not {max_depth!r}")
        try:
            text = json.dumps(schema, allow_nan=False, ensure_ascii=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"json_schema must hold only JSON values: {error}") from None
        return _of_schema(text, max_depth)

    @staticmethod
    def from_tools(tools: Iterable[Any], *, max_depth: int = DEFAULT_MAX_DEPTH) -> "Grammar":
        """Returns the grammar of one call of any of the `tools`, for a call's `tool_grammar`."""
        if not (as_json := tools_as_json(tools)):
            raise InputError("tools must have at least one tool")
        return _of_tools(as_json, max_depth)

    @staticmethod
    def from_choices(choices: Iterable[str]) -> "Grammar":
        """Returns the grammar of exactly these texts. A call can also take them as `choices=`."""
        is_several = isinstance(choices, Iterable) and not isinstance(choices, str)
        texts: list[Any] = list(choices) if is_several else [choices]
        if not texts or not all(isinstance(text, str) for text in texts):
            raise InputError(f"choices must be one or more strings, not {texts!r:.80}")
        return _compiled("list of choices", "".join(texts), lambda: either(*map(literal, texts)))

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "Grammar":
        """Reads a file that `onnxbake grammar` or `write` made. The graph checks what it holds."""
        try:
            with Path(path).open("rb") as file:
                data = file.read(_MAX_FILE_BYTES)
        except OSError as error:
            raise InputError(f"cannot read {path} ({error.strerror}): check the path") from None
        if not data.startswith(SIGNATURE) or len(data) % _FILE_TYPE.itemsize:
            raise InputError(f"{path} is no compiled grammar: make one with `onnxbake grammar`")
        return Grammar(np.frombuffer(data, _FILE_TYPE).astype(np.int32))

    def write(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.tensor.astype(_FILE_TYPE).tobytes())

    def matches(self, text: str) -> bool:
        """Returns whether the text is one that a finished output may be."""
        try:
            return accepts(self.tensor, text.encode(errors="surrogatepass"))
        except (IndexError, ValueError):
            raise InputError("the grammar is damaged or cut short: compile it again") from None


@lru_cache(maxsize=16)
def _of_regex(pattern: str) -> Grammar:
    return _compiled("regex", pattern, lambda: regex_language(pattern))


@lru_cache(maxsize=16)
def _of_schema(text: str, max_depth: int) -> Grammar:
    from onnxbake.grammar.json_schema import json_schema_language  # It needs the extra.

    cure = ", or for branches of oneOf that overlap, or raise max_depth if it is recursive"
    language = partial(json_schema_language, json.loads(text), max_depth)
    return _compiled("JSON schema", text, language, cure)


@lru_cache(maxsize=16)
def _of_tools(tools: tuple[str, ...], max_depth: int) -> Grammar:
    return _compiled("list of tools", "".join(tools), partial(calls_language, tools, max_depth))


def _compiled(what: str, source: str, language: Callable[[], Language], cure: str = "") -> Grammar:
    try:
        with limited_work(what, len(source)):
            tensor = compile_language(language())
    except RecursionError:
        problem = "is nested too deeply, or is defined by itself"
        raise InputError(f"the {what} {problem}: flatten it") from None
    if tensor is None:
        raise InputError(f"no text fits the {what}: look for a contradiction in it{cure}")
    tensor.flags.writeable = False  # Calls share it through the caches.
    return Grammar(tensor)
