"""Finds the source text and the syntax tree of a Python function."""

import ast
import linecache
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType

from pumice.language.python import syntax
from pumice.language.rewriting.mangling import mangle_private_names
from pumice.language.rewriting.parents import spell_out_super

STARTED = time.time()
_ATTACHED_SOURCE = "__pumice_source__"
_attached_by_code: dict[CodeType, tuple[list[str], bool]] = {}
"""The sources that came with functions from another process, by code object.

Each time that cloudpickle loads a class, it replaces the methods with copies. Those have no
attached source, unless they came inside a kernel.
"""

_PRIVATE_NAME = re.compile(r"__(?<!\w__)\w+\b(?<!__)")

FunctionNode = ast.FunctionDef | ast.Lambda


class NoSource(Exception):
    """Raised when a function's source cannot be found. The message says why."""


@dataclass(frozen=True)
class Source:
    """A function's file, as it was when the function was first seen."""

    code: CodeType
    lines: list[str]
    may_be_stale: bool

    @staticmethod
    def of(function: FunctionType) -> "Source":
        file, attached = function.__code__.co_filename, vars(function).get(_ATTACHED_SOURCE)
        if attached and attached[0] is function.__code__:
            return Source(*attached)
        linecache.checkcache(file)
        if not (lines := linecache.getlines(file, function.__globals__)):
            return Source(
                function.__code__, *_attached_by_code.get(function.__code__, (lines, False))
            )
        is_recent = os.path.isfile(file) and os.path.getmtime(file) > STARTED
        return Source(function.__code__, lines, is_recent)

    @staticmethod
    def attach(function: FunctionType, file: str, lines: list[str], may_be_stale: bool) -> None:
        """Give a function from another process the text of its file, which may not be here."""
        function.__code__ = function.__code__.replace(co_filename=file)  # cloudpickle drops it
        vars(function)[_ATTACHED_SOURCE] = function.__code__, lines, may_be_stale
        _attached_by_code[function.__code__] = lines, may_be_stale

    def node(self) -> FunctionNode:
        """Return the function's syntax tree, with private names mangled. Do not change it."""
        code, text = self.code, "".join(self.lines)
        if not text:
            raise NoSource(f"Python kept no source for `{code.co_name}`")
        try:
            found = [
                node
                for name, node in _functions(text)
                if name == code.co_name and _is_source_of(node, code)
            ]
            # pytest rewrites asserts, under names like this, so their code never matches.
            is_rewritten = any(name.startswith("@py") for name in code.co_names)
            if self.may_be_stale and not is_rewritten and code not in _codes(text):
                found = []
        except (SyntaxError, ValueError):
            found = []
        if not found:
            raise NoSource(f"{code.co_filename} has changed since `{code.co_name}` was defined")
        return found[-1]  # of lambdas inside one another, the innermost


@lru_cache(maxsize=32)
def _functions(text: str) -> list[tuple[str, FunctionNode]]:
    """Return each function in a file, with its code's name, which is never mangled."""
    tree = syntax.parse(text)
    nodes = (node for node in ast.walk(tree) if isinstance(node, FunctionNode))
    named = [(getattr(node, "name", "<lambda>"), node) for node in nodes]
    if _PRIVATE_NAME.search(text):
        mangle_private_names(tree)
    if "super" in text:
        spell_out_super(tree)
    return named


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object, and that of each function and class inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@lru_cache(maxsize=32)
def _codes(text: str) -> list[CodeType]:
    return list(codes_in(compile(text, "<source>", "exec", flags=0, dont_inherit=True)))


def _is_source_of(node: FunctionNode, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        return min(part.lineno for part in (node, *node.decorator_list)) == code.co_firstlineno
    if node.lineno != code.co_firstlineno:
        return False
    # A line may hold several lambdas. This one's body must cover the code's instructions.
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [(line, column, last, stop) for line, last, column, stop in code.co_positions() if stop]
    inner = [x for x in spans if x[:2] != (node.lineno, node.col_offset)]
    if inner:
        return all(start <= x[:2] and x[2:] <= end for x in inner)  # pyright: ignore
    # Python 3.12 gives no position to a lambda that only returns a constant.
    compiled = compile(ast.Expression(node), "<source>", "eval").co_consts
    twin = next(x for x in compiled if isinstance(x, CodeType))
    return all(
        repr(getattr(twin, x)) == repr(getattr(code, x))
        for x in ("co_consts", "co_varnames", "co_code")
    )
