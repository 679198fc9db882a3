"""The functions that a kernel can call without source: ours, Python's, `math`'s and NumPy's."""

import inspect
import math
import operator
from collections.abc import Callable, Hashable
from functools import lru_cache, partial, reduce
from typing import Any

import ml_dtypes
import numpy as np
from xdsl.dialects import arith
from xdsl.dialects import math as math_dialect

from pumice.dialects import kernel
from pumice.dialects.types import VALUE_TYPES
from pumice.frontend import stages
from pumice.frontend.builtins import (
    assembly,
    constructors,
    cooperation,
    derived,
    iteration,
    printing,
    tile_library,
)
from pumice.frontend.values import sequences, text
from pumice.frontend.values.compound.aggregates import Proxy, Vector, make_vector
from pumice.frontend.values.compound.arrays import allocate, as_dtype
from pumice.frontend.values.compound.iterators import Range
from pumice.frontend.values.compound.tiles import Tile, elementwise
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.operators import apply
from pumice.frontend.values.ordering import Extremum
from pumice.frontend.values.scalars.arithmetic import as_float, choose, converted, extreme, operate
from pumice.frontend.values.scalars.conversions import (
    adopt,
    as_number,
    cast,
    constant_index,
    negate,
    python_type,
    truth,
    type_of,
)
from pumice.frontend.values.scalars.rules import RULES
from pumice.frontend.values.scalars.value import Index, Numeric, Value, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, names, records, remedies
from pumice.language.python.classes import items_of
from pumice.language.signature import BOOLEAN, FLOAT, INT, Scalar
from pumice.language.stages import DRAWING

Handler = Callable[..., Any]

_AXES: dict[str, type[kernel.LaunchIndex]] = {
    "thread_idx": kernel.ThreadIdxOp,
    "block_idx": kernel.BlockIdxOp,
    "block_dim": kernel.BlockDimOp,
    "grid_dim": kernel.GridDimOp,
}


def read_axis(t: Trace, name: str, axis: str) -> Index:
    number = "xyz".index(axis)
    if name == "block_dim" and t.block_shape:
        return t.block_shape[number]
    return Value(t, t.index(_AXES[name], number), INT)


def _launch_axis(kind: type[kernel.LaunchIndex]) -> Handler:
    def handler(t: Trace, axis: Traced = 0) -> Value:
        if t.stage and t.stage.kind in DRAWING:
            help = "use `graphics.vertex_id()`, `graphics.frag_coord()` and their like"
            raise t.error("wrong-stage", "a draw has no launch whose axes this could name", help)
        if (number := constant_index(t, axis, "an axis")) < 0:
            raise t.error("launch-form", f"the axes of a launch count from 0, not from {number}")
        return Value(t, t.index(kind, number), INT)

    return handler


def _with_arity(count: int, handler: Handler) -> Handler:
    """Give a handler of `*operands` the signature that calls are checked against."""
    kind = inspect.Parameter.POSITIONAL_ONLY
    parameters = [inspect.Parameter(name, kind) for name in "txyz"[: count + 1]]
    handler.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportFunctionMemberAccess]
    return handler


def _operator(name: str, count: int, as_ufunc: bool = False) -> Handler:
    return _with_arity(count, lambda t, *operands: apply(t, name, *operands, as_ufunc=as_ufunc))


def _math(name: str, count: int = 1) -> Handler:
    def handler(t: Trace, *operands: Traced) -> Traced:
        result = operate(t, name, *(as_float(t, x) for x in operands))
        return converted(t, result, BOOLEAN) if RULES[name].gives_bool else result

    return _with_arity(count, handler)


def _to_int(name: str) -> Handler:
    def handler(t: Trace, x: Traced, /) -> Traced:
        x = as_number(t, x)
        if dtypes.is_float(type_of(t, x).dtype):
            x = operate(t, name, x)
            _check_int_holds(t, x)  # The conversion makes the same comparisons, and shares them.
        elif type_of(t, x).dtype == dtypes.UINT64:
            _check_int_holds(t, x)
        return converted(t, x, INT)

    return handler


def _check_int_holds(t: Trace, x: Numeric) -> None:
    """Fault where Python would raise, or would give an integer of more than 64 bits."""
    dtype = type_of(t, x).dtype
    exact = float if dtypes.is_float(dtype) else int
    if not isinstance(x, Value) and -(2**63) <= exact(x) < 2**63:
        return
    if dtypes.is_float(dtype):
        wide = cast(t, x, dtype if dtype == dtypes.FLOAT64 else dtypes.FLOAT32)
        fits = t.and_(t.compare("oge", wide, -(2.0**63)), t.compare("olt", wide, 2.0**63))
    else:
        fits = t.compare("sge", cast(t, x, dtypes.INT64), 0)
    kind = "" if dtypes.is_float(dtype) else "signed "
    said = text.plain(f"no {kind}64-bit integer holds ") + text.show(t, x, "s")
    t.assert_(fits, said.template, *said.words, types=said.types)


def _round(t: Trace, number: Traced, ndigits: Traced = None) -> Traced:
    if ndigits is not None:
        message = "a kernel rounds only to whole numbers"
        raise t.error("unsupported-call", message, "write `round(x * 100) / 100`")
    return _to_int("rint")(t, number)


def _log(t: Trace, x: Traced, base: Traced = None, /) -> Traced:
    logarithm = _math("log")
    return (
        logarithm(t, x)
        if base is None
        else operate(t, "divide", logarithm(t, x), logarithm(t, base))
    )


def _hypot(t: Trace, first: Traced, /, *others: Traced) -> Traced:
    return reduce(partial(_math("hypot"), t), others or (0.0,), first)


def _fma(t: Trace, a: Traced, b: Traced, c: Traced) -> Traced:
    return _math("fma", 3)(t, a, b, c)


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


def _logical(name: str) -> Handler:
    return lambda t, a, b, /: operate(t, name, truth(t, a), truth(t, b), as_ufunc=True)


def _typed(t: Trace, x: Traced) -> Traced:
    return converted(t, x, Scalar(type_of(t, x).dtype))


def _clip(t: Trace, a: Traced, a_min: Traced = None, a_max: Traced = None) -> Traced:
    dtype = type_of(t, a).dtype
    for ufunc, bound in ((np.maximum, a_min), (np.minimum, a_max)):
        if isinstance(bound, int) and dtypes.is_integer(dtype):  # one past the type clips nothing
            valid = dtypes.integer_range(dtype)
            bound = max(bound, valid[0]) if ufunc is np.maximum else min(bound, valid[-1])
        a = a if bound is None else call(t, ufunc, a, bound)
    return _typed(t, a)


def _popcount(t: Trace, x: Traced) -> Traced:
    dtype = type_of(t, x).dtype
    if not dtypes.is_integer(dtype):
        raise t.error("type", f"`popcount` takes an integer, not {type_of(t, x)}")
    count = t.apply(math_dialect.CtPopOp, adopt(t, x, Scalar(dtype)))
    return converted(t, Value(t, count, Scalar(dtype)), INT)


def _bitcast(t: Trace, x: Traced, dtype: Traced) -> Value:
    source, target = type_of(t, x).dtype, as_dtype(t, dtype)
    if source.itemsize != target.itemsize or dtypes.BOOL in (source, target):
        message = f"the bits of {source.name} cannot be read as {target.name}"
        raise t.error("type", message, "both types must be numbers of one size")
    bits = cast(t, x, source)
    if bits.type != VALUE_TYPES[target]:
        bits = t.convert(arith.BitcastOp, bits, VALUE_TYPES[target])
    return Value(t, bits, Scalar(target))


def _cast_to(type: Scalar) -> Handler:
    def handler(t: Trace, x: Traced = 0, /) -> Traced:
        if isinstance(x, Vector):
            return make_vector(t, [handler(t, item) for item in x.parts])
        return converted(t, truth(t, x) if type.dtype == dtypes.BOOL else x, python_type(t, type))

    return handler


def _require(t: Trace, condition: Traced, message: str) -> None:
    if truth(t, condition) is not True:
        raise t.error("arguments", message)


_MATH = "fabs sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh"
_MATH += " erf erfc gamma lgamma degrees radians isnan isinf isfinite"
_UFUNCS = {name: ufunc for name in RULES if isinstance(ufunc := getattr(np, name, None), np.ufunc)}

HANDLERS: dict[Hashable, Handler] = {
    names.global_id: _launch_axis(kernel.GlobalIdOp),
    names.global_size: _launch_axis(kernel.GlobalSizeOp),
    names.shared: lambda t, shape, dtype: allocate(t, kernel.SharedOp, shape, dtype),
    names.dynamic_shared: lambda t, dtype: allocate(t, kernel.DynamicSharedOp, None, dtype),
    names.local: lambda t, shape, dtype: allocate(t, kernel.LocalOp, shape, dtype),
    **cooperation.HANDLERS,
    **constructors.HANDLERS,
    **derived.HANDLERS,
    **tile_library.HANDLERS,
    **stages.HANDLERS,
    names.ptx: assembly.ptx,
    names.require: _require,
    print: printing.print_,
    names.fma: _fma,
    names.rsqrt: lambda t, x: _math("rsqrt")(t, x),
    names.popcount: _popcount,
    names.bitcast: _bitcast,
    # Python's own
    **{python: _cast_to(type) for python, type in ((bool, BOOLEAN), (int, INT), (float, FLOAT))},
    **{
        rule.python: _operator(name, _UFUNCS[name].nin)
        for name, rule in RULES.items()
        if rule.python
    },
    operator.invert: _operator("invert", 1),
    abs: _operator("absolute", 1),
    pow: _operator("power", 2),
    divmod: lambda t, a, b, /: (operate(t, "floor_divide", a, b), operate(t, "remainder", a, b)),
    round: _round,
    min: _extreme("minimum"),
    max: _extreme("maximum"),
    len: _length,
    range: iteration.make_range,
    enumerate: iteration.enumerate_,
    zip: iteration.zip_,
    reversed: iteration.reversed_,
    # math
    **{getattr(math, name): _math(name) for name in _MATH.split()},
    **{
        getattr(math, f"a{name}"): _math(f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    **{getattr(math, name): _to_int(name) for name in ("floor", "ceil", "trunc")},
    **{getattr(math, name): _math(name, 2) for name in ("copysign", "fmod")},
    math.atan2: _math("arctan2", 2),
    math.pow: _math("power", 2),
    math.log: _log,
    math.hypot: _hypot,
    getattr(math, "fma", names.fma): _fma,  # from Python 3.13
    # NumPy
    **{dtype.type: _cast_to(Scalar(dtype)) for dtype in dtypes.KINDS},
    **{ufunc: _operator(name, ufunc.nin, as_ufunc=True) for name, ufunc in _UFUNCS.items()},
    np.rad2deg: _operator("degrees", 1, as_ufunc=True),
    np.deg2rad: _operator("radians", 1, as_ufunc=True),
    np.logical_and: _logical("bitwise_and"),
    np.logical_or: _logical("bitwise_or"),
    np.logical_xor: _logical("bitwise_xor"),
    np.logical_not: lambda t, x, /: _typed(t, negate(t, x)),
    np.where: lambda t, condition, x, y, /: _typed(t, choose(t, condition, x, y)),
    np.clip: _clip,
    np.matmul: _operator("matmul", 2),
}

# These are run while compiling, when no argument depends on the launch.
_PURE: set[Hashable] = {
    *(function for function in vars(math).values() if callable(function)),
    *(int, float, round, ord, np.dtype, np.iinfo, np.finfo, ml_dtypes.finfo),
}
_TAKING_TILES = {*tile_library.HANDLERS, operator.matmul, np.matmul, len, print}
"""Any other function is applied to a tile's elements."""
_FACTORIALS = (math.factorial, math.comb, math.perm)


def is_known(function: object) -> bool:
    """Return whether a kernel can call `function` without its source."""
    is_listed = isinstance(function, Hashable) and (function in HANDLERS or function in _PURE)
    return is_listed or records.is_struct(function)


def is_pure(function: object) -> bool:
    """Return whether Python runs this known function itself, if its arguments are plain."""
    return function in _PURE


def is_plain(x: object) -> bool:
    """Return whether `x` is a Python constant on which a pure function can run while compiling."""
    if isinstance(x, tuple):
        return all(map(is_plain, items_of(x)))
    return type(x) in (bool, int, float, str, range) or isinstance(x, type | np.dtype)


def call(t: Trace, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call a built-in function: on constants if Python can, and otherwise by its handler."""
    args = tuple(x.get() if isinstance(x, Proxy) else x for x in args)
    if records.is_struct(function):
        return constructors.make_record(t, function, *args, **keywords)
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
    handler = HANDLERS[function]
    if mismatch := _mismatch(handler, len(args), tuple(keywords)):
        help = remedies.how_to_call(function)
        raise t.error("arguments", f"in this call of `{name}`: {mismatch}", help)
    if function not in _TAKING_TILES and any(isinstance(x, Tile) for x in args):
        if function in cooperation.HANDLERS:
            help = "reduce the tile to a number, or store it and combine in another kernel"
            raise t.error("type", f"`{name}` takes single numbers, not a tile", help)
        return elementwise(t, partial(handler, t, **keywords), args)
    return handler(t, *args, **keywords)


@lru_cache(maxsize=1024)
def _mismatch(handler: Handler, positional: int, keywords: tuple[str, ...]) -> str | None:
    """Return why a handler cannot take a trace and then such arguments, or `None` if it can."""
    try:
        inspect.signature(handler).bind(None, *[None] * positional, **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return None
