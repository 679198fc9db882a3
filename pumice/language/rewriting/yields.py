"""Rewrites `yield from` and generator expressions as plain loops with a `yield`."""

import ast
import copy
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

_ITEM = "item\N{FULLWIDTH LOW LINE}"
FIRST = "first\N{FULLWIDTH LOW LINE}"
"""No source can hold these names, since Python's parser would normalise their last character."""


def with_plain_yields(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Return a function's statements with a loop for each `yield from`. `body` stays as it is.

    yield from cells(x)    ->    for item in cells(x):
                                     yield item
    """
    if not any(isinstance(x, ast.YieldFrom) for node in body for x in ast.walk(node)):
        return list(body)
    return [_Rewriter().visit(copy.deepcopy(node)) for node in body]


def assigned_inside(nodes: Iterable[ast.AST]) -> list[str]:
    """Return the names that `:=` binds in the comprehensions among some nodes.

    They belong to the function around the comprehension, as if it declared them `nonlocal`.
    """
    names: dict[str, None] = {}
    pending: list[ast.AST] = [x for x in nodes if isinstance(x, ast.GeneratorExp | ast.ListComp)]
    for node in pending:
        if isinstance(node, ast.NamedExpr):
            names[node.target.id] = None
        pending += () if isinstance(node, ast.Lambda) else ast.iter_child_nodes(node)
    return list(names)


@lru_cache(maxsize=256)
def as_generator_function(expression: ast.GeneratorExp | ast.ListComp) -> ast.FunctionDef:
    """Return the function that a generator expression stands for. It takes the first iterable.

    (f(x) for x in xs if x)    ->    def genexpr(first):
                                         for x in first:
                                             if x:
                                                 yield f(x)
    """
    body: ast.stmt = ast.Expr(ast.copy_location(ast.Yield(expression.elt), expression.elt))
    for clause in reversed(expression.generators):
        for condition in reversed(clause.ifs):
            body = ast.copy_location(ast.If(condition, [body], []), condition)
        items = clause.iter
        if clause is expression.generators[0]:
            items = ast.copy_location(ast.Name(FIRST, ast.Load()), items)
        body = ast.copy_location(ast.For(clause.target, items, [body], []), clause.target)
    names = assigned_inside([expression])
    fields: dict[str, Any] = {
        "name": "genexpr",
        "args": ast.arguments([], [ast.arg(FIRST)], None, [], [], None, []),
        "body": [ast.Nonlocal(names), body] if names else [body],
        "decorator_list": [],
    }
    function = ast.FunctionDef(**fields)
    return ast.fix_missing_locations(ast.copy_location(function, expression))


class _Rewriter(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        if not isinstance(node.value, ast.YieldFrom):
            return node
        passing_on = ast.Expr(ast.Yield(ast.Name(_ITEM, ast.Load())))
        loop = ast.For(ast.Name(_ITEM, ast.Store()), node.value.value, [passing_on], [])
        return ast.fix_missing_locations(ast.copy_location(loop, node))
