"""Reads the types that `pumice explain --types` and a build profile take, which are written so:

float32[:, :]    Body[:]    vec[float32, 3][:]    int32    float    16    "clamp"    None

Tuples, dicts and calls of a class hold several of these, and `examples` puts those together.
"""

import ast
import builtins
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pumice.language.python import syntax
from pumice.language.records import as_element, mat, vec
from pumice.language.signature import ArraySpec

_SMALL = {"vec": vec, "mat": mat}


def parse(text: str) -> ast.expr:
    return syntax.parse(text.strip(), "eval").body


def leaf(node: ast.expr, scope: Mapping[str, Any]) -> Any:
    """Return an `ArraySpec`, a constant or a type."""
    if isinstance(node, ast.Subscript) and not isinstance(_small(node.value), type):
        axes = _items(node.slice)
        if any(ast.unparse(axis) != ":" for axis in axes):
            raise ValueError("an array has a `:` for each axis")
        return ArraySpec(named(node.value, scope), len(axes))
    with suppress(ValueError):
        return ast.literal_eval(node)
    return named(node, scope)


def named(node: ast.expr, scope: Mapping[str, Any]) -> Any:
    """Return a global, a class of numbers, or the type of a vector or a matrix."""
    match node:
        case ast.Name(name) if name in scope:
            return scope[name]
        case ast.Name("int" | "float" | "complex" | "bool" as name):
            return getattr(builtins, name)
        case ast.Name(name) | ast.Attribute(ast.Name("pm" | "np"), name):
            try:
                return as_element(np.dtype(name)).type
            except TypeError as error:
                raise ValueError(str(error)) from None
        case ast.Attribute(owner, name) if hasattr(found := named(owner, scope), name):
            return getattr(found, name)
        case ast.Subscript(head, key) if kind := _small(head):
            element, *lengths = _items(key)
            return kind[(named(element, scope), *(leaf(x, scope) for x in lengths))]
        case _:
            raise ValueError(f"`{ast.unparse(node)}` is neither a type nor a constant")


def _small(node: ast.expr) -> Any:
    return _SMALL.get(ast.unparse(node).removeprefix("pm."))


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


def key(node: ast.expr | None) -> str:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        raise ValueError("the keys of a dict are strings")
    return node.value


def by_field(
    cls: Any, fields: Sequence[str], arguments: Sequence[ast.expr], keywords: Sequence[ast.keyword]
) -> dict[str, ast.expr]:
    """Return the arguments of a call such as `Fluid(float32[:], dt=float)`, by their fields."""
    name = getattr(cls, "__name__", cls)
    if not fields:
        raise ValueError(f"`{name}` is not a dataclass or a named tuple, so it cannot be called")
    if len(arguments) > len(fields):
        raise ValueError(f"`{name}` has only {len(fields)} fields")
    given = dict(zip(fields, arguments, strict=False))
    for keyword in keywords:
        if keyword.arg is None or keyword.arg not in fields or keyword.arg in given:
            raise ValueError(f"`{name}` has no other field `{keyword.arg}`")
        given[keyword.arg] = keyword.value
    return given
