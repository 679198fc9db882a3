"""`sum`, `math.prod`, `min`, `max`, `any`, `all` and `tuple` of a generator, as loops.

sum(f(x) for x in xs)    ->    total = start
                               for x in xs:
                                   total = total + f(x)
"""

import ast
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pumice.frontend.values.control.scope import GENERATED
from pumice.language.python import syntax
from pumice.language.rewriting import intrinsics

# Each is the function's body, with `LOOP` around what is done with each `item`. `best` has no first
# value, since nothing tells its structure: these functions' own names may be read while unbound.
_EXTREME = """
seen = False
for LOOP in ():
    item = enter(item)
    best = better(best, item) if seen else item
    seen = True
assert seen, "`min` or `max` of an empty sequence"
return best
"""
_BODIES: dict[Callable[..., Any], str] = {
    sum: "total = start\nfor LOOP in ():\n    total = total + item\nreturn total",
    math.prod: "total = start\nfor LOOP in ():\n    total = total * item\nreturn total",
    any: "for LOOP in ():\n    if item:\n        return True\nreturn False",
    all: "for LOOP in ():\n    if not item:\n        return False\nreturn True",
    tuple: "items = ()\nfor LOOP in ():\n    items = items + (item,)\nreturn items",
    min: _EXTREME,
    max: _EXTREME,
}
REDUCERS = tuple(_BODIES)


def _generated(name: str) -> str:
    return name + GENERATED


def _each_item() -> ast.GeneratorExp:
    """Return the generator that yields the items of its iterable as they are."""
    clause = ast.comprehension(ast.Name(_generated("each"), ast.Store()), ast.Constant(None), [], 0)
    return ast.GeneratorExp(ast.Name(_generated("each"), ast.Load()), [clause])


@lru_cache(maxsize=256)
def as_function(
    function: Callable[..., object], generator: ast.GeneratorExp | None, place: ast.AST
) -> ast.FunctionDef:
    """Return the syntax of a function that reduces a generator, or with `None` a plain iterable.

    It takes the first iterable, and then the start of a sum or the steps of a `Extremum`.
    """
    generator = generator or _each_item()
    lines = "".join(f"\n {line}" for line in _BODIES[function].splitlines())
    parameters = "first, enter, better" if function in (min, max) else "first, start"
    (made,) = syntax.parse(f"def {function.__name__}({parameters}):{lines}").body
    assert isinstance(made, ast.FunctionDef)
    for node in ast.walk(made):
        ast.copy_location(node, place)
        if isinstance(node, ast.Name):
            node.id = _generated(node.id)
        elif isinstance(node, ast.arg):
            node.arg = _generated(node.arg)
    position, loop = next((n, x) for n, x in enumerate(made.body) if isinstance(x, ast.For))
    body: list[ast.stmt] = [
        ast.Assign([ast.Name(_generated("item"), ast.Store())], generator.elt),
        *loop.body,
    ]
    for clause in reversed(generator.generators):
        for condition in reversed(clause.ifs):
            if function is tuple:
                holds = ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), condition))
                condition = ast.copy_location(
                    intrinsics.call(intrinsics.fixed_filter, holds), condition
                )
            body = [ast.If(condition, body, [])]
        iterable = (
            ast.Name(_generated("first"), ast.Load())
            if clause is generator.generators[0]
            else clause.iter
        )
        if function is tuple:  # its length must be known, so its loops unroll
            iterable = ast.Tuple([ast.Starred(iterable, ast.Load())], ast.Load())
        body = [ast.For(clause.target, iterable, body, [])]
    made.body[position] = body[0]
    return ast.fix_missing_locations(made)
