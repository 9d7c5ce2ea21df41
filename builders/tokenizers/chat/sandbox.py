"""A Jinja sandbox that sees every use that a chat template makes of a message.

An operation that is known to treat all messages alike runs as usual. Any other operation on a
message gives an `Unknown`, so a filter or method that nobody thought of is never trusted.
"""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from jinja2 import Environment, Template, nodes
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from onnxbake.builders.tokenizers.chat.placeholders import is_message
from onnxbake.builders.tokenizers.chat.unknowns import (
    Items,
    MessageUseError,
    Unknown,
    UnknownLength,
    may_be_equal,
    varies,
)

_TYPE_TESTS = {"defined", "undefined", "none", "boolean", "true", "false", "integer", "float"}
_TYPE_TESTS |= {"number", "string", "mapping", "sequence", "iterable", "callable"}
_COMPARISONS = {"eq": "==", "ne": "!=", "gt": ">", "gteq": ">=", "lt": "<", "lteq": "<="}
_SYMBOLS = _COMPARISONS | {"equalto": "==", "ge": ">=", "le": "<=", "in": "in"}
_SYMBOLS |= {symbol: symbol for symbol in _COMPARISONS.values()}

_LIST_FILTERS = {"length", "count", "first", "last", "list", "reverse", "items", "batch", "slice"}
_LIST_FILTERS |= {"map", "select", "reject", "selectattr", "rejectattr", "join"}
"""On a list or a dict, these look into an item only through another filter, test or look-up."""

_FIELD = re.compile(r"\{\w*\}|%(\(\w+\))?s")
"""A field of a format string that inserts its value unchanged, such as `{}` or `%s`."""


class WatchingSandbox(ImmutableSandboxedEnvironment):
    """Renders as transformers' sandbox `source` does, but intercepts each operation on a message.

    `decide` is called with the source text of an `Unknown` that the template tests, and says
    whether it counts as true. In this file, an operation is "plain" if it treats all messages
    alike.
    """

    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)

    def __init__(self, source: Environment, decide: Callable[[str], bool]) -> None:
        super().__init__()
        self._source = source
        self._decide = decide
        self.extensions = source.extensions
        now: Any = source.globals["strftime_now"]
        # The time must be the same in every rendering, as they are compared.
        self.globals = {**source.globals, "strftime_now": functools.cache(now)}
        self.filters = {name: _watched(name, f, self._filter) for name, f in source.filters.items()}
        self.tests = {name: _watched(name, test, self._test) for name, test in source.tests.items()}
        self.filters |= {"_sliced": self._sliced, "_looped": _looped, "_written": str}

    def watch(self, template: str) -> Template:
        """Compile a template so that its comparisons, slices and loops are intercepted too."""
        tree = _Rewriter().visit(self._source.parse(template))
        return self.from_string(tree.set_lineno(1).set_environment(self))

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Unknown) or (isinstance(obj, Mapping) and varies(*obj)):
            return self._unknown(f"{obj!r}.{attribute}")
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        takes_a_character = is_message(obj) and isinstance(argument, int)
        keys = obj if isinstance(obj, Mapping) else ()
        if isinstance(obj, Unknown) or takes_a_character or varies(argument, *keys):
            return self._unknown(f"{obj!r}[{argument!r}]")
        return super().getitem(obj, argument)

    def call_binop(self, context: Context, symbol: str, left: Any, right: Any) -> Any:
        types = (type(left), type(right))
        is_plain = {
            "+": types in ((str, str), (list, list), (tuple, tuple)),
            "*": types in ((str, int), (int, str), (list, int)),
            "%": _only_inserts(left, [right]),
        }
        if varies(left, right) and not is_plain.get(symbol):
            return self._unknown(f"{left!r} {symbol} {right!r}")
        return super().call_binop(context, symbol, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        named = {name: v for name, v in kwargs.items() if name not in ("_loop_vars", "_block_vars")}
        if isinstance(function, Unknown):
            return self._unknown(f"{function!r}{_format_arguments(args, named)}")
        method = getattr(function, "__wrapped__", function)  # The sandbox wraps `str.format`.
        owner, name = getattr(method, "__self__", None), getattr(method, "__name__", "")
        values = [*args, *named.values()]
        passes_them_on = isinstance(function, Macro) or any(
            function is self.globals[name] for name in ("namespace", "dict", "raise_exception")
        )
        if varies(owner, *values) and not (passes_them_on or _is_plain_call(owner, name, values)):
            start = name if owner is None else f"{owner!r}.{name}"
            return self._unknown(f"{start}{_format_arguments(args, named)}")
        return super().call(context, function, *args, **kwargs)

    def _filter(
        self, name: str, run: Callable[[], Any], args: Sequence[Any], named: Mapping[str, Any]
    ) -> Any:
        """Apply a filter that involves a message: `run()` if it is plain, and else an `Unknown`."""
        value, rest = args[0], [*args[1:], *named.values()]
        construct = f"{value!r} | {name}{_format_arguments(args[1:], named) if rest else ''}"
        if is_message(value) and name in ("length", "count"):
            return UnknownLength(construct, self._decide)
        if isinstance(value, Unknown):
            is_plain = False
        elif name in ("default", "d"):
            is_plain = True
        elif isinstance(value, str):
            is_plain = name in ("string", "safe") or _is_plain_call(value, name, rest)
        else:
            is_plain = name in _LIST_FILTERS and not varies(*rest)
        if not is_plain:
            return self._unknown(construct)
        result = run()
        return Items(result) if isinstance(result, Iterator) else result

    def _test(
        self, name: str, run: Callable[[], Any], args: Sequence[Any], named: Mapping[str, Any]
    ) -> Any:
        """Apply a test that involves a message. It gives an `Unknown` if the text matters."""
        if name in _TYPE_TESTS and not isinstance(args[0], Unknown):
            return run()
        if name not in _SYMBOLS or len(args) != 2:
            return self._unknown(f"{args[0]!r} is {name}{_format_arguments(args[1:], named)}")
        (left, right), symbol = args, _SYMBOLS[name]
        known = _compare(left, symbol, right)
        return self._unknown(f"{left!r} {symbol} {right!r}") if known is None else known

    def _sliced(self, value: Any, *bounds: Any) -> Any:
        if isinstance(value, Unknown) or is_message(value) or varies(*bounds):
            shown = ":".join("" if bound is None else repr(bound) for bound in bounds)
            return self._unknown(f"{value!r}[{shown.removesuffix(':')}]")
        return value[slice(*bounds)]

    def _unknown(self, construct: str) -> Unknown:
        return Unknown(construct, self._decide)


class _Rewriter(NodeTransformer):
    """Turns what Jinja compiles to plain Python into tests and filters, which the sandbox sees."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Expr:
        self.generic_visit(node)
        lefts, tests = [node.expr, *(operand.expr for operand in node.ops)], list[nodes.Expr]()
        for left, operand in zip(lefts, node.ops, strict=False):
            name = _COMPARISONS.get(operand.op, "in")
            test = nodes.Test(left, name, [operand.expr], [], None, None)
            tests.append(nodes.Not(test) if operand.op == "notin" else test)
        return functools.reduce(nodes.And, tests)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Expr:
        self.generic_visit(node)
        if not isinstance(node.arg, nodes.Slice):
            return node
        bounds = [at or nodes.Const(None) for at in (node.arg.start, node.arg.stop, node.arg.step)]
        return nodes.Filter(node.node, "_sliced", bounds, [], None, None)

    def visit_FilterBlock(self, node: nodes.FilterBlock) -> nodes.FilterBlock:
        self.generic_visit(node)
        node.filter = nodes.Filter(node.filter, "_written", [], [], None, None)
        return node

    def visit_For(self, node: nodes.For) -> nodes.For:
        self.generic_visit(node)
        node.iter = nodes.Filter(node.iter, "_looped", [], [], None, None)
        return node


def _watched(name: str, function: Any, watcher: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter or a test, so that `watcher` handles the calls that involve a message."""
    skipped = int(hasattr(function, "jinja_pass_arg"))  # Some get Jinja's context first.

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        run = functools.partial(function, *args, **kwargs)
        if not varies(*args[skipped:], *kwargs.values()):
            return run()
        return watcher(name, run, args[skipped:], kwargs)

    return call


def _looped(value: Any) -> Any:
    if is_message(value):
        raise MessageUseError("loops over parts of a message", f"for ... in {value!r}")
    return value


def _is_plain_call(owner: object, name: str, values: Sequence[Any]) -> bool:
    """Whether a method, or a string's filter, at most trims a message or puts it somewhere."""
    if isinstance(owner, dict):
        return name in ("get", "items", "keys", "values") and not varies(*owner, *values[:1])
    if not isinstance(owner, str) or any(isinstance(value, Unknown) for value in values):
        return False
    if name in ("strip", "lstrip", "rstrip", "trim"):
        return not values
    if name == "replace":
        return not varies(owner, values[0])
    if name == "join":
        return not is_message(owner) and not any(map(is_message, values))
    return name == "format" and _only_inserts(owner, values)


def _only_inserts(pattern: object, values: Sequence[Any]) -> bool:
    """Whether this is a fixed format string whose fields have no width or conversion."""
    if not isinstance(pattern, str) or varies(pattern):
        return False
    is_known = not any(isinstance(value, Unknown) for value in values)
    return is_known and not re.search("[{%]", _FIELD.sub("", pattern))


def _compare(left: Any, symbol: str, right: Any) -> bool | None:
    """The result of a comparison, or None if it depends on what a message says."""
    if isinstance(left, UnknownLength) and isinstance(right, int):
        # The length is at least 1, which settles these comparisons.
        if right < 1 or (right == 1 and symbol in (">=", "<")):
            return symbol in ("!=", ">", ">=")
    elif symbol in ("==", "!="):
        if left == right or not may_be_equal(left, right):
            return bool(left == right) == (symbol == "==")
    elif symbol == "in" and isinstance(right, dict | list | tuple):
        results = {_compare(left, "==", item) for item in right}
        if True in results:
            return True
        return None if None in results else False
    return None


def _format_arguments(args: Sequence[Any], named: Mapping[str, Any]) -> str:
    """The arguments of a call as source text, for quoting in an error."""
    shown = [*map(repr, args), *(f"{name}={value!r}" for name, value in named.items())]
    return f"({', '.join(shown)})"
