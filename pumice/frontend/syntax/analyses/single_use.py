"""Finds whether a function evaluates a parameter at most once, so that it may be an iterator.

Python uses an iterator up, where a kernel would write its loop again. With one use they agree.
"""

import ast
from collections.abc import Iterable, Sequence

_MANY = 2


def is_used_once(name: str, body: Sequence[ast.stmt]) -> bool:
    """Return whether no path through a body reads a name twice, or binds it."""
    return _uses(name, body) < _MANY


def _uses(name: str, nodes: Iterable[ast.AST]) -> int:
    return sum(_uses_in(name, node) for node in nodes)


def _uses_in(name: str, node: ast.AST) -> int:
    match node:
        case ast.Name(found, context):
            return (found == name) * (1 if isinstance(context, ast.Load) else _MANY)
        case ast.If(test, body, orelse):
            return _uses_in(name, test) + max(_uses(name, body), _uses(name, orelse))
        case ast.IfExp(test, then, otherwise):
            return _uses_in(name, test) + max(_uses_in(name, then), _uses_in(name, otherwise))
        case ast.For(target, items, body, orelse):
            return _uses(name, [items, *orelse]) + _MANY * _uses(name, [target, *body])
        case ast.GeneratorExp(item, [first, *others]):
            repeated = [item, first.target, *first.ifs, *others]
            return _uses_in(name, first.iter) + _MANY * _uses(name, repeated)
        case ast.While() | ast.FunctionDef() | ast.Lambda():
            return _MANY * _uses(name, ast.iter_child_nodes(node))
        case _:
            return _uses(name, ast.iter_child_nodes(node))
