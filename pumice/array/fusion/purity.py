"""Whether a function can do nothing but make arrays and numbers from its arguments.

It is judged by all that its source names. Anything that is not known to be harmless rules it out.
"""

import math
import operator
from collections.abc import Iterator
from functools import cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

import pumice.array as xp
from pumice.array.fusion import fused
from pumice.array.fusion.outer_names import OuterNames, outer_names
from pumice.cache.layers import BoundedCache
from pumice.language.captures import MISSING, Captures
from pumice.language.python.source import NoSource, Source

_CONSTANTS = (type(None), type(...), bool, int, float, complex, str)
_BUILT_INS = (abs, all, any, bool, complex, divmod, enumerate, float, int, len, list, max, min)
_BUILT_INS += (range, reversed, round, slice, sum, tuple, zip, isinstance, ValueError, TypeError)
_ATTRIBUTES = {"shape", "ndim", "size", "dtype", "itemsize", "T", "mT", "real", "imag", "device"}
_ATTRIBUTES |= {"reshape", "astype", "copy", "sum", "prod", "mean", "min", "max", "any", "all"}
_ATTRIBUTES |= {"eps", "append"}
"""Of arrays, their dtypes and the function's own lists."""

_known = BoundedCache(256)


def is_constant(x: Any) -> bool:
    if type(x) is tuple:
        return all(map(is_constant, x))
    kind = x if isinstance(x, type) else type(x)
    if kind in _CONSTANTS or isinstance(x, np.dtype):
        return True
    # A user's subclass of a NumPy scalar may have operators that read anything.
    is_numpys = issubclass(kind, np.generic) and kind.__module__ in ("numpy", "ml_dtypes")
    return is_numpys and not isinstance(x, np.void)


def is_pure(function: Any, captures: Captures) -> bool:
    """Return whether `function` is pure. The answer holds while `captures` are current."""
    seen, unvisited = set[int](), [function]
    while unvisited:
        if id(x := unvisited.pop()) in seen or id(x) in _library() or is_constant(x):
            continue
        seen.add(id(x))
        if not _ATTRIBUTES.isdisjoint(getattr(x, "__dict__", ())):
            return False  # No record would see a change to `helper.eps`.
        if isinstance(x, fused.Fused):
            unvisited.append(x.function)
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
    names = _outer_names(function, code)
    if names is None or not _ATTRIBUTES.issuperset(names.attributes):
        yield MISSING
        return
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for name, *attributes in names.paths:
        if name in cells:
            value = captures.cell(cells[name])
        elif (value := captures.name(function.__globals__, name)) is MISSING:
            value = captures.name(function.__builtins__, name)
        while attributes and isinstance(value, ModuleType):
            value = captures.attribute(value, attributes.pop(0))
        yield value if _ATTRIBUTES.issuperset(attributes) else MISSING


def _outer_names(function: FunctionType, code: CodeType) -> OuterNames | None:
    """They are kept, since a function is judged again whenever a value that it captures changes."""
    if code not in _known:
        try:
            return _known.keep(code, outer_names(Source.of(function).node(), code))
        except (NoSource, RecursionError):
            return None
    return _known.get(code)
