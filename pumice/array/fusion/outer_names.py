"""The names that a function takes from outside itself, read from its syntax tree.

    def step(x):
        return xp.sqrt(x).sum() * rate    ->    xp.sqrt, rate; and `sum` of a value of its own

Bytecode would need no source, but its instructions change with each version of Python.
"""

import ast
import symtable
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from pumice.language.python.source import FunctionNode

# An allowlist, so that syntax which Python gains later is not taken for harmless.
_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return, ast.Delete, ast.Pass)
_STATEMENTS += (ast.If, ast.For, ast.While, ast.Break, ast.Continue, ast.FunctionDef, ast.Nonlocal)
_STATEMENTS += (ast.Assert, ast.Raise, ast.Try)


class OuterNames(NamedTuple):
    paths: tuple[tuple[str, ...], ...]
    """Each is a global or a closure's variable, then the attributes that are read of it in turn."""
    attributes: frozenset[str]
    """Those that are read of anything else."""


def outer_names(function: FunctionNode, code: CodeType) -> OuterNames | None:
    """Return the names, or `None` if the function may do more than read them, as `import` does."""
    body = function.body if isinstance(function.body, list) else [ast.Expr(function.body)]
    nodes = [node for statement in body for node in ast.walk(statement)]
    spelled = {x.id for x in nodes if isinstance(x, ast.Name)}
    spelled |= {x.attr for x in nodes if isinstance(x, ast.Attribute)}
    # An import hook may have compiled something other than the source.
    if not spelled.issuperset(_names_in(code)) or any(_reaches_out(x, code) for x in nodes):
        return None
    outer = {*code.co_freevars, *_globals_in(_symbols(function))}
    paths: list[tuple[str, ...]] = []
    attributes: set[str] = set()
    pending: list[ast.AST] = list(body)
    while pending:
        node, read = pending.pop(), list[str]()
        while isinstance(node, ast.Attribute):
            node, read = node.value, [node.attr, *read]
        if isinstance(node, ast.Name) and node.id in outer:
            paths.append((node.id, *read))
            continue
        attributes.update(read)
        # Python never evaluates the annotation of a local variable.
        unread = node.annotation if isinstance(node, ast.AnnAssign) else None
        pending += (child for child in ast.iter_child_nodes(node) if child is not unread)
    return OuterNames(tuple(paths), frozenset(attributes))


def _reaches_out(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.Attribute):
        return not isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.Nonlocal):
        return not set(node.names).isdisjoint(code.co_freevars)
    return isinstance(node, ast.stmt) and not isinstance(node, _STATEMENTS)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _symbols(function: FunctionNode) -> symtable.SymbolTable:
    """Of the function as if it stood alone in a module."""
    return symtable.symtable(ast.unparse(function), "<function>", "exec")


def _globals_in(table: symtable.SymbolTable) -> Iterator[str]:
    for scope in table.get_children():
        yield from (x.get_name() for x in scope.get_symbols() if not x.is_local() | x.is_free())
        yield from _globals_in(scope)
