"""The functions that a kernel can call without source: ours, Python's, `math`'s and NumPy's.

Elementwise functions of numbers come from the table in `pumice.language.functions`. Each other
function is listed once, in the `HANDLERS` of the module that implements it.
"""

import inspect
import math
import operator
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

import ml_dtypes
import numpy as np

from pumice.dialects import kernel
from pumice.frontend import stages
from pumice.frontend.builtins import (
    array_views,
    assembly,
    constructors,
    containers,
    cooperation,
    derived,
    elementwise,
    iteration,
    matrices,
    members,
    printing,
    tile_library,
)
from pumice.frontend.builtins.allocation import allocate
from pumice.frontend.builtins.ids import refuse_in_draw
from pumice.frontend.values import sequences
from pumice.frontend.values.compound import tiles
from pumice.frontend.values.compound.aggregates import Proxy, Vector, make_vector
from pumice.frontend.values.compound.iterators import Range
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.operators import apply
from pumice.frontend.values.ordering import Extremum
from pumice.frontend.values.scalars.arithmetic import converted, extreme
from pumice.frontend.values.scalars.conversions import (
    constant_index,
    python_type,
    truth,
)
from pumice.frontend.values.scalars.value import Value, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, names, records, remedies
from pumice.language.python.classes import items_of
from pumice.language.signature import BOOLEAN, FLOAT, INT, Scalar

Handler = Callable[..., Any]


def _launch_axis(kind: type[kernel.LaunchIndex]) -> Handler:
    def handler(t: Trace, axis: Traced = 0) -> Value:
        refuse_in_draw(t)
        if (number := constant_index(t, axis, "an axis")) < 0:
            raise t.error("launch-form", f"the axes of a launch count from 0, not from {number}")
        return Value(t, t.index(kind, number), INT)

    return handler


def _extreme(name: str) -> Handler:
    def handler(t: Trace, first: Traced, /, *others: Traced, key: Traced = None) -> Traced:
        items = (first, *others) if others else first
        if not isinstance(items, tuple) or not items:
            raise t.error("type", f"`{name[:3]}` takes several numbers, or a tuple with some in it")
        return Extremum(t, name, key).among(list(items))

    return handler


def _length(t: Trace, x: Traced, /) -> Traced:
    if isinstance(x, tuple | str | Vector):
        return len(x)
    if isinstance(x, stages.textures.Image | Tile):
        return x.shape[0]
    if is_numeric(x):
        raise t.error("type", f"{describe(x)} has no length")
    count = sequences.counted(t, x).stop
    return extreme(t, "maximum", [count, 0]) if isinstance(x, range | Range) else count


def _cast_to(type: Scalar) -> Handler:
    def handler(t: Trace, x: Traced = 0, /) -> Traced:
        if isinstance(x, Vector):
            return make_vector(t, [handler(t, item) for item in x.parts])
        return converted(t, truth(t, x) if type.dtype == dtypes.BOOL else x, python_type(t, type))

    return handler


def _require(t: Trace, condition: Traced, message: str) -> None:
    if truth(t, condition) is not True:
        raise t.error("arguments", message)


HANDLERS: dict[Hashable, Handler] = {
    names.global_id: _launch_axis(kernel.GlobalIdOp),
    names.global_size: _launch_axis(kernel.GlobalSizeOp),
    names.shared: lambda t, shape, dtype: allocate(t, kernel.SharedOp, shape, dtype),
    names.dynamic_shared: lambda t, dtype: allocate(t, kernel.DynamicSharedOp, None, dtype),
    names.local: lambda t, shape, dtype: allocate(t, kernel.LocalOp, shape, dtype),
    **array_views.HANDLERS,
    **cooperation.HANDLERS,
    **constructors.HANDLERS,
    **containers.HANDLERS,
    **elementwise.HANDLERS,
    **matrices.HANDLERS,
    **members.HANDLERS,
    **tile_library.HANDLERS,
    **stages.HANDLERS,
    names.ptx: assembly.ptx,
    names.require: _require,
    print: printing.print_,
    # Python's own
    **{python: _cast_to(type) for python, type in ((bool, BOOLEAN), (int, INT), (float, FLOAT))},
    min: _extreme("minimum"),
    max: _extreme("maximum"),
    len: _length,
    range: iteration.make_range,
    enumerate: iteration.enumerate_,
    zip: iteration.zip_,
    reversed: iteration.reversed_,
    math.dist: derived.dist,
    # NumPy
    **{dtype.type: _cast_to(Scalar(dtype)) for dtype in dtypes.KINDS},
    np.matmul: lambda t, x, y, /: apply(t, "matmul", x, y),
}

# These are run while compiling, when no argument depends on the launch.
_PURE: set[Hashable] = {
    *(function for function in vars(math).values() if callable(function)),
    *(int, float, round, ord, np.dtype, np.iinfo, np.finfo, ml_dtypes.finfo),
}
_TAKING_TILES = {
    *containers.HANDLERS,
    *tile_library.HANDLERS,
    operator.matmul,
    np.matmul,
    len,
    print,
}
"""Any other function is applied to a tile's elements."""
_TYPES = (type, np.dtype, records.VectorType)
_FACTORIALS = (math.factorial, math.comb, math.perm)


def is_known(function: object) -> bool:
    """Return whether a kernel can call `function` without its source."""
    is_listed = isinstance(function, Hashable) and (function in HANDLERS or function in _PURE)
    return is_listed or records.is_struct(function) or isinstance(function, records.VectorType)


def is_pure(function: object) -> bool:
    """Return whether Python runs this known function itself, if its arguments are plain."""
    return function in _PURE


def is_plain(x: object) -> bool:
    """Return whether `x` is a Python constant on which a pure function can run while compiling."""
    if isinstance(x, tuple):
        return all(map(is_plain, items_of(x)))
    return type(x) in (bool, int, float, str, range) or isinstance(x, _TYPES)


def call(t: Trace, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call a built-in function: on constants if Python can, and otherwise by its handler."""
    args = tuple(x.get() if isinstance(x, Proxy) else x for x in args)
    if records.is_struct(function):
        return constructors.make_record(t, function, *args, **keywords)
    if isinstance(function, records.VectorType):
        if keywords:
            raise t.error("arguments", f"`{function}` takes no keywords")
        return matrices.creation.make_typed(t, function, *args)
    name = remedies.name_of(function)
    problem = f"a kernel cannot call `{name}`"
    if is_known(function) and function in _PURE:
        problem = f"`{name}` takes only constants in a kernel"
        is_huge = function in _FACTORIALS and any(isinstance(x, int) and x > 4096 for x in args)
        if is_plain((*args, *keywords.values())) and not is_huge:
            try:
                return function(*args, **keywords)
            except (ArithmeticError, ValueError, TypeError) as error:
                problem = f"`{name}`: {error}"
    if not is_known(function) or function not in HANDLERS:
        help = remedies.instead_of(name, any(isinstance(x, Tile) for x in args))
        raise t.error(
            "unsupported-call", problem, help or "docs/language.md lists what it can call"
        )
    handler = array_views.handler_for(function, args) or HANDLERS[function]
    if mismatch := _mismatch(handler, len(args), tuple(keywords)):
        help = remedies.how_to_call(function)
        raise t.error("arguments", f"in this call of `{name}`: {mismatch}", help)
    if function not in _TAKING_TILES and any(isinstance(x, Tile) for x in args):
        if function in cooperation.HANDLERS:
            help = "reduce the tile to a number, or store it and combine in another kernel"
            raise t.error("type", f"`{name}` takes single numbers, not a tile", help)
        if function in matrices.HANDLERS:
            help = remedies.instead_of(name, of_tiles=True) or "use the functions of `pumice.tile`"
            raise t.error("unsupported-call", f"`{name}` does not take a tile", help)
        return tiles.elementwise(t, partial(handler, t, **keywords), args)
    return handler(t, *args, **keywords)


@lru_cache(maxsize=1024)
def _mismatch(handler: Handler, positional: int, keywords: tuple[str, ...]) -> str | None:
    """Return why a handler cannot take a trace and then such arguments, or `None` if it can."""
    try:
        inspect.signature(handler).bind(None, *[None] * positional, **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return None
