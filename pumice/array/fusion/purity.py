"""Whether a function can do nothing but make arrays and numbers from its arguments.

It is judged by all that its code names. Anything that is not known to be harmless rules it out.
"""

import dis
import math
import operator
from collections.abc import Iterator
from functools import cache, lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

import pumice.array as xp
from pumice.array.fusion import fused
from pumice.language.captures import MISSING, Captures

_CONSTANTS = (type(None), type(...), bool, int, float, complex, str)
_BUILT_INS = (abs, all, any, bool, complex, divmod, enumerate, float, int, len, list, max, min)
_BUILT_INS += (range, reversed, round, slice, sum, tuple, zip, isinstance, ValueError, TypeError)
_ATTRIBUTES = {"shape", "ndim", "size", "dtype", "itemsize", "T", "mT", "real", "imag", "device"}
_ATTRIBUTES |= {"reshape", "astype", "copy", "sum", "prod", "mean", "min", "max", "any", "all"}
_ATTRIBUTES |= {"eps", "append"}
"""Of arrays, their dtypes and the function's own lists."""
_GETTING = ("LOAD_ATTR", "LOAD_METHOD")


class _Path(NamedTuple):
    """A global or a closure's variable, and the attributes that are taken of it in turn."""

    name: str
    is_global: bool
    attributes: list[str]


def is_constant(x: Any) -> bool:
    if type(x) is tuple:
        return all(map(is_constant, x))
    if isinstance(x, type):
        return x in _CONSTANTS or issubclass(x, np.generic)
    return type(x) in _CONSTANTS or (
        isinstance(x, np.generic | np.dtype) and type(x) is not np.void
    )


def is_pure(function: Any, captures: Captures) -> bool:
    """The answer stands for as long as the `captures` are current."""
    seen, unvisited = set[int](), [function]
    while unvisited:
        if id(x := unvisited.pop()) in seen or id(x) in _library() or is_constant(x):
            continue
        seen.add(id(x))
        if isinstance(x, fused.Fused):
            unvisited.append(x._function)
        elif isinstance(x, FunctionType):
            unvisited += _named_by(x, captures)
        elif not isinstance(x, np.ufunc) or x is not getattr(np, x.__name__, None):
            return False
    return True


@cache
def _library() -> dict[int, Any]:
    ours = (getattr(xp, name) for name in xp.__all__)
    theirs = (x for module in (math, operator) for x in vars(module).values())
    known = [x for x in ours if isinstance(x, FunctionType)]
    known += [x for x in theirs if isinstance(x, BuiltinFunctionType)]
    return {id(x): x for x in (*known, *_BUILT_INS)}


def _named_by(function: FunctionType, captures: Captures) -> Iterator[Any]:
    """`MISSING` stands for something that is not harmless."""
    code: CodeType = captures.attribute(function, "__code__")
    yield from captures.attribute(function, "__defaults__") or ()
    defaults = captures.attribute(function, "__kwdefaults__") or {}
    yield from (captures.name(defaults, name) for name in defaults)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for path in _paths(code, code.co_freevars):
        if path is None:
            yield MISSING
            return
        if not path.is_global:
            value = captures.cell(cells[path.name])
        elif (value := captures.name(function.__globals__, path.name)) is MISSING:
            value = captures.name(function.__builtins__, path.name)
        attributes = path.attributes.copy()
        while attributes and isinstance(value, ModuleType):
            value = captures.attribute(value, attributes.pop(0))
        yield value if _ATTRIBUTES.issuperset(attributes) else MISSING


@lru_cache(maxsize=256)
def _paths(code: CodeType, outer: tuple[str, ...]) -> list[_Path | None]:
    """`None` stands for any other use of a name. The `outer` variables outlive a call."""
    paths: list[_Path | None] = []
    latest = None
    for step in dis.get_instructions(code):
        is_outer = step.opcode in dis.hasfree and step.argval in outer
        if step.opname in _GETTING and latest and not step.is_jump_target:
            latest.attributes.append(step.argval)
            continue
        latest = None
        if step.opname == "LOAD_GLOBAL" or (is_outer and step.opname == "LOAD_DEREF"):
            paths.append(latest := _Path(step.argval, not is_outer, []))
        elif step.opname in _GETTING:
            paths += [None] * (step.argval not in _ATTRIBUTES)
        elif step.opcode in dis.hasname or (is_outer and step.opname != "LOAD_CLOSURE"):
            paths.append(None)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            paths += _paths(inner, tuple(x for x in inner.co_freevars if x in outer))
    return paths
